#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <vector>

#include "core/pool.hpp"
#include "core/time.hpp"
#include "protocol/records.hpp"
#include "worker/context.hpp"

namespace troupe::worker {

/// A task in a worker.
struct work {
  protocol::run_task order;
  /// This worker's own task submitted it.
  bool kept = false;
  /// It lacks one input: the result of the task in front.
  bool follows = false;
  /// When it was cancelled, if it had started by then.
  std::optional<instant> cancelled_at;
  context running;
  std::uint64_t run_serial = 0;
};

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

  // A coroutine is put aside while it waits, and is then resumed ahead of all that is queued.
  void suspend(position waiting);
  void wake(task_id id);
  std::optional<position> resume_next();
  /// Null unless it is suspended, or has been woken and is yet to be resumed.
  work* find_put_aside(task_id id) const;
  std::size_t woken() const { return woken_.size(); }
  bool any_put_aside() const { return !put_aside_.empty(); }
  void drop_put_aside() {
    put_aside_.clear();
    woken_.clear();
    suspended_.clear();
  }
  /// The one that `resume_next` would give, or zero.
  task_id first_woken() const { return woken_.empty() ? task_id{} : woken_.front().order.spec.id; }
  template <class Visit> void for_each_begun(Visit visit) const {
    for (const auto* all : {&started_, &woken_, &suspended_})
      for (const auto& each : *all)
        visit(each);
  }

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
  list suspended_;
  list woken_;
  id_map<position> put_aside_;
  id_map<position> kept_;
  std::size_t followers_ = 0;
  /// The last of the node's tasks to finish.
  task_id last_id_{};
  protocol::value_ptr last_result_;
};

} // namespace troupe::worker
