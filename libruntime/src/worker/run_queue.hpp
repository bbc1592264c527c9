#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <optional>
#include <vector>

#include "core/id_table.hpp"
#include "worker/work.hpp"

namespace troupe::worker {

/// A worker's tasks, queued and started. The node's go to the back, and those that its own tasks
/// submit to the front, so that recursion runs depth first and what is given away from the back is
/// the largest. Does no I/O.
class run_queue {
public:
  using list = std::list<work, pool_allocator<work>>;
  using position = list::iterator;

  void add(protocol::run_task&& order);
  void keep(protocol::run_task&& order);

  /// Starts the next task, if any. Followers whose input is not at hand go to `bounced`.
  std::optional<position> start_next(std::vector<task_id>& bounced);
  std::optional<position> start_queued(task_id id);
  /// `result` is null if it was cancelled.
  void finish(position done, protocol::value_ptr result);

  // A coroutine is parked while it waits, and is then resumed ahead of all that is queued.
  void park(position waiting);
  void wake(task_id id) { woken_.push_back(id); }
  std::optional<position> resume_next();
  /// With those that have been woken, and are yet to be resumed.
  const auto& parked() const { return parked_; }
  const std::deque<task_id>& woken() const { return woken_; }
  void drop_parked();

  /// Takes half of the spare tasks, or all that are queued, from the back.
  std::vector<task_id> give_back(bool everything);
  bool remove_queued(task_id id);

  list& started() { return started_; }
  std::size_t queued() const { return queued_.size(); }
  std::size_t spare() const { return queued_.size() - followers_; }

private:
  void unlist(const work& leaving);
  position start(position chosen);

  list queued_;
  list started_;
  id_table<std::unique_ptr<parked_task>> parked_;
  std::deque<task_id> woken_;
  id_map<position> kept_;
  std::size_t followers_ = 0;
  /// The last of the node's tasks to finish.
  task_id last_id_{};
  protocol::value_ptr last_result_;
};

} // namespace troupe::worker
