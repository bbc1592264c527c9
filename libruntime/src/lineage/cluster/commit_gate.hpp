#pragma once

#include <functional>
#include <vector>

namespace troupe::lineage {

/// Holds back what leaves a resumable job until the job's record has all that has led to it.
class commit_gate {
public:
  explicit commit_gate(bool is_resumable) : is_resumable(is_resumable) {}

  const bool is_resumable;
  /// What waits for the next commit, oldest first.
  std::vector<std::function<void()>> waiting;
  /// The record is to stay as it is, so the gate opens no more.
  bool is_shut = false;
  /// As far as it has been seen.
  double write_ns_for_a_byte = 5;

  /// In any other job, this runs `action` at once.
  template <class Action> void after_commit(Action action) {
    if (is_resumable)
      waiting.emplace_back(std::move(action));
    else
      action();
  }
};

} // namespace troupe::lineage
