#pragma once

#include <utility>

#include "core/invariant.hpp"
#include "head/storage.hpp"
#include "observe/log.hpp"

namespace troupe::head {

/// What a state machine that stores its state needs done outside itself.
class committer {
public:
  /// Must lead to `committed`. The changes stay as they are until then.
  virtual void commit(const std::vector<change>& changes) = 0;

protected:
  ~committer() = default;
};

/// Stores a service's changes one commit at a time, and holds back what follows from them until
/// they are stored. All that happens during one commit shares the next.
template <class Held> class group_commit {
public:
  /// Both are for the log, such as "the head" and "detached actors wait".
  group_commit(std::string service, std::string who_waits)
      : service_(std::move(service)), who_waits_(std::move(who_waits)) {}

  /// What waits for the commit that is under way, if there is one.
  std::optional<Held> held;
  /// Why the last commit failed.
  const std::string& trouble() const { return trouble_; }

  void begin(committer& disk, std::vector<change> changes, Held waiting) {
    invariant(!held, "a service makes one commit at a time");
    changes_ = std::move(changes);
    held = std::move(waiting);
    retry(disk);
  }

  /// Gives what may now leave. After a `problem` that is nothing, and `retry` is to be called.
  std::optional<Held> finish(const std::string& problem) {
    invariant(std::exchange(writing_, false), "only a commit that is under way ends");
    if (std::exchange(trouble_, problem) != problem)
      problem.empty() ? observe::log(level::info, "{} can write its state again", service_)
                      : observe::log(level::error, "{}; {} until it can", problem, who_waits_);
    if (!problem.empty())
      return std::nullopt;
    changes_ = {};
    return std::exchange(held, std::nullopt);
  }

  bool needs_retry() const { return held && !writing_; }
  void retry(committer& disk) {
    if (held && !std::exchange(writing_, true))
      disk.commit(changes_);
  }

private:
  std::string service_;
  std::string who_waits_;
  std::vector<change> changes_;
  bool writing_ = false;
  std::string trouble_;
};

} // namespace troupe::head
