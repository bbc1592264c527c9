#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "core/id_table.hpp"
#include "store/result_slot.hpp"
#include "worker/work.hpp"

namespace troupe::worker {

/// A worker's tasks, queued and started. The node's go to the back, and those that its own tasks
/// submit to the front, so that recursion runs depth first and what is given away from the back is
/// the largest. Early tasks have a line of their own, so that one which waits holds up no other
/// kind. Does no I/O.
class run_queue {
public:
  using list = std::list<work, pool_allocator<work>>;
  using position = list::iterator;

  /// Gives the slot at an address.
  using slot_finder = std::function<store::result_slot&(store::block_address)>;

  explicit run_queue(slot_finder slots) : slot_at_(std::move(slots)) {}

  void add(protocol::run_task&& order);
  void keep(protocol::run_task&& order);

  /// Starts the next task, if any. Followers whose input is not at hand go to `bounced`, and so do
  /// all early tasks once one's input is withheld.
  std::optional<position> start_next(std::vector<task_id>& bounced);
  std::optional<position> start_queued(task_id id);
  /// Whether the only task that could start next has an input that is yet to be posted.
  bool awaits_post();
  /// The core that made the first post which the last look has newly found, or -1.
  int posters_core() const { return posters_core_; }
  /// `result` is null if it was cancelled.
  void finish(position done, protocol::value_ptr result, store::block_address block = 0);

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
  /// Last first, as those are.
  std::vector<task_id> give_back_early();
  bool remove_queued(task_id id);

  list& started() { return started_; }
  std::size_t queued() const { return queued_.size() + early_.size(); }
  std::size_t spare() const { return queued_.size() - followers_; }

private:
  void unlist(const work& leaving);
  position start(position chosen);
  void pass_last_result(protocol::run_task& follower, std::size_t input) const;
  /// Fills in the inputs that have been posted, and gives the stage of the first that has not.
  store::result_slot::stage read_posts(protocol::run_task& early);

  slot_finder slot_at_;
  list queued_;
  list early_;
  list started_;
  id_table<std::unique_ptr<parked_task>> parked_;
  std::deque<task_id> woken_;
  id_map<position> kept_;
  std::size_t followers_ = 0;
  std::uint64_t arrivals_ = 0;
  int posters_core_ = -1;
  /// The last of the node's tasks to finish.
  task_id last_id_{};
  protocol::value_ptr last_result_;
  store::block_address last_block_ = 0;
};

} // namespace troupe::worker
