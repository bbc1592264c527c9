#pragma once

#include <algorithm>
#include <utility>

#include "core/invariant.hpp"
#include "observe/log.hpp"
#include "storage/table.hpp"

namespace troupe::storage {

/// What a state machine that stores its state needs done outside itself.
class committer {
public:
  /// Must lead to `committed`. The changes stay as they are until then.
  virtual void commit(const std::vector<change>& changes) = 0;
  /// As that of `table`.
  virtual std::string refusal(std::uint64_t) { return {}; }

protected:
  ~committer() = default;
};

/// Stores a service's changes one commit at a time, and holds back what follows from them until
/// they are stored. All that happens during one commit shares the next, and a commit that has
/// failed takes in what happens until it is tried again, which may be what makes room.
template <class Held> class group_commit {
public:
  /// Both are for the log, such as "the head" and "durable actors wait".
  group_commit(std::string service, std::string who_waits)
      : service_(std::move(service)), who_waits_(std::move(who_waits)) {}

  /// What waits for the commit that is under way or has failed, oldest first.
  std::vector<Held> held;
  /// Why the last commit failed.
  const std::string& trouble() const { return trouble_; }
  bool is_writing() const { return writing_; }

  /// Why a write of that size must be refused before it changes anything, or nothing.
  std::string admit(committer& disk, std::uint64_t bytes) {
    auto problem = disk.refusal(bytes_writing_ + bytes_admitted_ + bytes);
    bytes_admitted_ += problem.empty() ? bytes : 0;
    return problem;
  }

  void add(committer& disk, std::vector<change> changes, Held waiting) {
    invariant(!writing_, "a service makes one commit at a time");
    bytes_writing_ += std::exchange(bytes_admitted_, 0);
    std::ranges::move(changes, std::back_inserter(changes_));
    held.push_back(std::move(waiting));
    if (held.size() == 1)
      write(disk);
  }

  /// Gives what may now leave. After a `problem` that is nothing, and `retry` is to be called.
  std::vector<Held> finish(const std::string& problem) {
    invariant(std::exchange(writing_, false), "only a commit that is under way ends");
    if (std::exchange(trouble_, problem) != problem)
      problem.empty() ? observe::log(level::info, "{} can write its state again", service_)
                      : observe::log(level::error, "{}; {} until it can", problem, who_waits_);
    if (!problem.empty())
      return {};
    changes_ = {};
    bytes_writing_ = 0;
    return std::exchange(held, {});
  }

  bool needs_retry() const { return !held.empty() && !writing_; }
  void retry(committer& disk) {
    if (!needs_retry())
      return;
    drop_superseded(changes_);
    write(disk);
  }

private:
  void write(committer& disk) {
    writing_ = true;
    disk.commit(changes_);
  }

  std::string service_;
  std::string who_waits_;
  std::vector<change> changes_;
  bool writing_ = false;
  std::uint64_t bytes_writing_ = 0;
  std::uint64_t bytes_admitted_ = 0;
  std::string trouble_;
};

} // namespace troupe::storage
