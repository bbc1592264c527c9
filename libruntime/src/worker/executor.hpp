#pragma once

#include <memory>
#include <vector>

#include "core/thread_pool.hpp"
#include "protocol/worker_setup.hpp"
#include "worker/commit_builder.hpp"
#include "worker/lock_waits.hpp"
#include "worker/ready_actors.hpp"
#include "worker/run_queue.hpp"
#include "worker/suspensions.hpp"

namespace troupe::worker {

/// Runs a worker's tasks and actors on threads of its own. It runs one task at a time, and starts
/// the next when that one ends or blocks; an actor that has calls waits for no slow one. All of
/// its state is guarded by the client's lock.
class executor final : public task_host {
public:
  /// `actors_on` gives the means to run users' actors on the executor's threads.
  executor(std::shared_ptr<client> owner, protocol::blame_page& page,
           const std::function<actor_spawner(thread_pool&)>& actors_on);

  /// Waits for the user code that is running. Its client must be closed.
  ~executor();

  /// Starts running work. Until then, the work that arrives only queues.
  void take_work(client_lock& held);
  /// It starts nothing further, and what is running is told that it is cancelled. False if nothing
  /// is running.
  bool halt(client_lock& held);
  /// Waits for the user code that is running, and then for its threads' ends.
  void await_threads() { threads_.stop(); }
  /// After that: destroys the coroutines that were waiting, with their variables.
  void drop_coroutines() { tasks_.drop_parked(); }

  // For the network's thread. Call `end_batch` after the last record of each batch.
  void on(client_lock& held, protocol::run_task&& record);
  void on(client_lock& held, protocol::lend_cpu&& record);
  void on(client_lock& held, protocol::recall&& record);
  void on(client_lock& held, protocol::abort_task&& record);
  void on(client_lock& held, protocol::retire_actor&& record);
  void on(client_lock& held, protocol::close_mailbox&& record);
  void on(client_lock&, protocol::spawn_here&&) { spawns_here_ = true; }
  void end_batch(client_lock& held);

  /// Whether a cancelled task or a retired actor is still running, and whether one has outstayed
  /// its time.
  bool any_cancelled() const { return cancelled_ > 0 || !overstaying_.empty(); }
  bool must_die(instant now);

  /// Call it now and then. Work that waits for a ref may hold a lock of the program's own, and
  /// other work may sleep on that lock with the CPU that the ref's task needs. So that gives up its
  /// CPU.
  void look_for_lock_waits(client_lock& held);
  bool any_lock_waits() const { return lock_waits_ > 0; }

  /// Call it now and then. It reports the coroutines' long waits, and lets none that is ready be
  /// held up for long by a task that is running.
  void look_after_coroutines(client_lock& held);

  void settled(client_lock& held, object_id id) override;
  bool can_queue(const context& parent) const override;
  void queue(protocol::task_spec&& spec, std::vector<protocol::value_ptr>&& inputs) override;
  void pace(client_lock& held, const protocol::task_spec& work) override;
  bool start_here(client_lock& held, protocol::task_spec& work, const std::vector<entry*>& inputs,
                  bool eligible) override;
  bool run_here(client_lock& held, const entry& awaited) override;
  void block(client_lock& held, context* blocked) override;
  void unblock(client_lock& held, context* blocked) override;
  protocol::worker_status status() const override;
  void retire(client_lock& held) override;
  std::vector<protocol::activity> activities() override;
  std::vector<thread_origin> runs_under_way() override;

private:
  /// Null past a million, and a crash then reruns the work as if it had not started.
  protocol::blame_page::slot* take_slot();
  /// Field by field, which spares the processor a stall on a copy of the whole.
  static void occupy(protocol::blame_page::slot& slot, task_id id, actor_id actor, bool is_direct) {
    slot.id = id;
    slot.actor = actor;
    slot.is_direct = is_direct ? 1 : 0;
    slot.doing = protocol::blame_page::activity::running;
  }
  void free_slot(protocol::blame_page::slot* slot);

  // Tasks, in executor_tasks.cpp.
  std::uint32_t running() const {
    return running_ - std::min(running_, stray_waits_ + lock_waits_);
  }
  void end_lock_wait(context& running) {
    running.awaited_lock = 0;
    lock_waits_ -= std::exchange(running.waits_for_lock, false) ? 1 : 0;
  }
  /// With `overdue`, a coroutine is resumed even if another task is running.
  std::optional<run_queue::position> take_next(client_lock& held, bool overdue = false);
  void start_if_free(client_lock& held, bool overdue = false);
  /// With no `first`, it begins by waiting for a post.
  void run_tasks(std::optional<run_queue::position> first, bool overdue);
  /// For a thread that counts as running, and goes on to do so only if it is given a task.
  std::optional<run_queue::position> move_on(client_lock& held, bool overdue);
  void begin(client_lock& held, work& starting);
  void finish(client_lock& held, run_queue::position done, const outcome& made);
  void report(client_lock& held, const protocol::run_task& order, const outcome& made,
              bool has_posted);
  void give_back(client_lock& held, bool everything, bool answers_recall);
  /// Tells the node at once if the CPU has come free.
  void flush(client_lock& held) {
    running() + waking_ == 0 ? client_->link.flush(held, flush_priority::here) : flush_soon(held);
  }
  void flush_soon(client_lock& held) { client_->link.flush(held, flush_priority::soon); }

  // Results that pass between workers in slots, in executor_posts.cpp.
  store::result_slot& slot_at(store::block_address where) const {
    return store::result_slot::at(*client_->about().store, where);
  }
  bool awaits_post() { return !halted_ && taking_work_ && tasks_.awaits_post(); }
  void await_post(client_lock& held);
  void report_posts_read(client_lock& held, const protocol::run_task& early);
  /// False if it has no slot, or must withhold its result from that.
  bool post(client_lock& held, const work& ended, const outcome& made);

  // Coroutines, in executor_coroutines.cpp. `actor` is zero for a task.
  void suspend(client_lock& held, context& running, actor_id actor, entry& awaited);
  void wake(client_lock& held, task_id id, actor_id actor);
  void wake_if_suspended(client_lock& held, task_id id, actor_id actor);

  // Actors, in executor_actors.cpp.
  hosted_actor& host(protocol::run_task&& constructor);
  void accept_call(protocol::run_task&& call);
  void abort_call(client_lock& held, const protocol::abort_task& order);
  /// One turn of the actor, which a parent that runs it ends once it has `awaited`. Gives how many
  /// calls have finished. `last` must outlive the lock.
  std::uint64_t run_calls(client_lock& held, hosted_actor& target, std::optional<turn>& last,
                          task_id awaited = {});
  /// False if it is not to run.
  bool begin_call(hosted_actor& target, const protocol::run_task& call);
  void end_call(client_lock& held, hosted_actor& target, turn& done);
  void await_verdict(client_lock& held);
  void destroy(client_lock& held, hosted_actor& target, turn& last);
  void time_destructor(const hosted_actor& target);

  // Their threads, in executor_turns.cpp.
  /// With `may_wait`, this thread is running an actor, and may come to this one next.
  void give_turn(client_lock& held, hosted_actor& target, bool may_wait);
  /// The threads that will go on to a ready actor.
  std::uint32_t serving() const {
    return running_ - std::min(running_, static_cast<std::uint32_t>(pacers_.size()));
  }
  /// A second one would only fight that for the lock.
  bool has_a_quick_thread() const { return calls_are_quick_ && serving() > 0; }
  std::shared_ptr<hosted_actor> prepare_to_wake(hosted_actor& target);
  actor_mailbox new_mailbox(hosted_actor& target);
  /// Follows `prepare_to_wake`, without the lock.
  void send_turn(hosted_actor& target, take_turn wish);
  void wake_on_own_thread(client_lock& held, hosted_actor& target);
  void wake_ready(client_lock& held, std::uint32_t most);
  void run_turn(hosted_actor& target);
  bool run_callee(client_lock& held, context& parent, const entry& awaited);
  void need_standby(client_lock& held);
  void stand_by();

  // What they start here, in executor_direct.cpp.
  /// Null if the call is to go by way of the tracker.
  hosted_actor* direct_callee(hosted_actor& caller, const protocol::task_spec& call, bool eligible);
  /// For an unsent actor whose last handle has gone.
  void abandon(client_lock& held, actor_id id);

  std::shared_ptr<client> client_;
  protocol::blame_page& page_;
  std::vector<protocol::blame_page::slot*> free_slots_;
  /// A lone task's slot stays marked after it ends, since its result may die with the process.
  protocol::blame_page::slot* last_lone_slot_ = nullptr;
  thread_pool threads_;
  actor_spawner spawn_actor_;

  run_queue tasks_{std::bind_front(&executor::slot_at, this)};
  suspensions suspended_;
  /// What was to be resumed next at the last look.
  task_id first_woken_{};
  id_map<std::shared_ptr<hosted_actor>> actors_;
  /// Those that the node's present batch has calls for.
  std::vector<hosted_actor*> addressed_;
  commit_builder commits_{*client_};
  ready_actors ready_;
  /// The callers that wait for their callees to catch up.
  std::vector<waiter*> pacers_;
  std::uint64_t calls_run_ = 0;
  /// As of the standby's last look.
  bool calls_are_quick_ = false;
  bool standby_is_needed_ = false;
  /// An actor's call is being reported, on the thread that has run it.
  bool is_reporting_ = false;
  bool spawns_here_ = false;
  /// By the actors' class.
  std::map<const std::type_info*, shared_habit> habits_;
  std::uint32_t queued_calls_ = 0;
  std::uint64_t last_serial_ = 0;
  /// The actors that have calls, and are about to get a thread.
  std::uint32_t waking_ = 0;
  /// When each retired actor that is still running user code must have ended.
  id_map<instant> overstaying_;

  std::uint32_t running_ = 0;
  std::uint32_t blocked_ = 0;
  /// A task that starts a thread usually waits for it, so that thread's waits count as the task's.
  std::uint32_t stray_waits_ = 0;
  std::uint32_t lock_waits_ = 0;
  idleness_meter idleness_;
  std::uint32_t cancelled_ = 0;
  /// When the queue is down to this, the node must hear, so that more arrives in time.
  std::size_t low_water_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t task_ns_ = 0;
  bool keeping_ = true;
  bool retiring_ = false;
  bool taking_work_ = false;
  bool halted_ = false;
};

} // namespace troupe::worker
