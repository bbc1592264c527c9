#pragma once

#include "lineage/durable/reporter.hpp"

namespace troupe::lineage {

/// The order of each actor's calls, which is that of its mailbox and holds across its restarts.
class call_queues {
public:
  explicit call_queues(durable_layer& job) : job_(job) {}

  /// A work list, which the tracker drains: an actor, and a caller whose held calls may go on.
  std::vector<std::pair<actor_id, object_id>> unblocked;

  /// Admits a call, unless it or an earlier one from its caller lacks an input.
  void enqueue(actor_record& actor, task_record& call);
  /// Gives a `direct_call` the place that its worker has given it.
  void admit_direct(actor_record& actor, task_record& call, task_id behind);
  void release(actor_record& actor, object_id caller) {
    release(actor.held, caller, [&](object_record& call) { admit(actor, *call.task); });
  }
  /// Gives `admit` the caller's held calls, up to the first that lacks an input.
  template <class Admit> void release(held_calls& held, object_id caller, Admit admit) {
    const auto queue = held.find(caller);
    if (queue == held.end())
      return;
    for (auto& calls = queue->second; !calls.empty(); calls.pop_front()) {
      auto* call = job_.objects.find_unfinished(calls.front());
      if (call != nullptr && call->task->missing > 0)
        return;
      if (call != nullptr && call->task->state() != task_state::admitted)
        admit(*call);
    }
    held.erase(queue);
  }
  /// Sends admitted calls to the actor's node, as far as the window allows.
  void send(actor_record& actor);

  /// As `task_manager::end`.
  void end(object_record& call, protocol::value_ptr outcome, std::optional<node_index> knows = {});
  /// Fails a call with its actor's death. A `stop` succeeds instead, as the actor is gone.
  void refuse(object_record& call, const protocol::value_ptr& death);
  void on(const protocol::call_aborted& record);
  /// For when an incarnation has ended. Gives the call that was under way, if it is unfinished.
  object_record* take_back(actor_record& actor, const protocol::actor_ended& news);
  void refuse_all(object_record& dead);
  /// Cancels the calls that an actor which is down had deferred to itself, and whose time has come.
  void end_own_deferred(actor_record& actor);

private:
  void admit(actor_record& actor, task_record& call);
  bool may_take_direct_calls(const actor_record& actor) const;

  durable_layer& job_;
};

} // namespace troupe::lineage
