#pragma once

#include "scheduler/lender.hpp"
#include "scheduler/object_cache.hpp"

namespace troupe::scheduler {

/// The tasks and actors that belong to this node. It takes a task from its arrival to its ready
/// queue, and from its worker to its end, and makes every change of its state but `ready`.
///
/// The tracker orders an actor's calls and follows their outcomes, so they only pass through here,
/// and one for an actor that is not here is dropped.
class local_work {
public:
  local_work(node_context& node, object_cache& cache, lender& loans)
      : node_(node), cache_(cache), loans_(loans) {}

  /// How many tasks and calls have ended here.
  std::uint64_t finished_count() const { return finished_; }

  void on(client& from, protocol::submit&& record);
  static void on(client& from, protocol::direct_call&& record);
  void on(client& from, protocol::absorbed_calls&& record);
  void on(client& from, protocol::put&& record);
  static void on(client& from, protocol::observed&& record);
  static void on(client& from, protocol::long_wait&& record);
  static void on(client& from, protocol::question<protocol::q::begin_once>&& record);
  void on(client& from, protocol::done&& record);
  void on(client& from, protocol::posted&& record) { take_post(*from.owner, record.id); }
  void on(client& from, protocol::returned&& record);
  static void on(client& from, protocol::urge&& record);
  void on(client& from, protocol::actor_ended&& record);
  void on(job& from, protocol::assign&& record);
  void on(job& from, protocol::abort_task&& record);
  void on(job& from, protocol::retire_actor&& record);
  static void on(job& from, protocol::close_mailbox&& record);
  void on(job& from, protocol::located&& record) { fetched(from, cache_.located(from, record)); }

  void fetched(job& owner, const object_cache::ended_fetch& ended);
  void deliver_inputs(job& owner);
  /// Moves a task that no worker has as far on as it can go. It may end.
  void advance(job& owner, task& pending, bool in_front = false);
  shape shape_of(const task& any) const;
  /// `planned_start` is for one that goes early, and has a slot.
  void send_task(client& worker, task& chosen, std::optional<std::uint64_t> planned_start = {});
  static void send_calls(actor& target);

  void fail(job& owner, task& doomed, const protocol::value_ptr& cause);
  protocol::value_ptr failure_here(const task& doomed, protocol::failure_kind kind,
                                   std::string text) const;
  /// Forgets a task or constructor that the tracker is about to be given back.
  void surrender(job& owner, task& unstarted);
  /// Requeues, or reports to the tracker, the tasks and actors of a worker that has died.
  void worker_lost(client& worker, const worker_exit& report);

private:
  bool stays_here(const job& owner, const protocol::task_spec& spec) const;
  static void note_step(const client& by, object_id parent);
  task& admit(job& owner, protocol::task_spec&& spec, std::vector<protocol::value_ptr>&& inputs);
  static void hand_to(client& worker, task& chosen);
  /// Takes a task out of its queue, its fetches or its worker's count.
  void detach(job& owner, task& any);
  void erase(job& owner, task& any);
  /// Ends the task if it has posted its result, and before it those whose posts it has read.
  void take_post(job& owner, task_id id);
  void take_posts(client& dead);
  void blame_tasks(client& worker, const worker_exit& report);

  static void route_call(job& owner, protocol::assign&& call);
  static void abort_call(job& owner, const protocol::abort_task& order);
  void end_actor(job& owner, const protocol::actor_ended& news);
  void lose_actors(client& worker, const worker_exit& report);

  node_context& node_;
  object_cache& cache_;
  lender& loans_;
  std::uint64_t finished_ = 0;
};

} // namespace troupe::scheduler
