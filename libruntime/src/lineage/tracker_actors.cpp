// Actors: their names, the order of their calls, and their ends.
#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// Stopping an actor that is gone has succeeded.
value_ptr outcome_for(const task_record& call, const value_ptr& death) {
  return call.spec.kind == task_kind::stop ? std::make_shared<value>() : death;
}

} // namespace

void tracker::create_actor(object_record& object) {
  const auto& spec = object.task->spec;
  object.actor = std::make_unique<actor_record>();
  object.actor->origin = {.id = spec.id,
                          .parent = spec.parent,
                          .kind = spec.kind,
                          .function = spec.function,
                          .settings = spec.settings};
  if (const auto* parent = find(spec.parent); parent != nullptr && parent->task && !parent->actor)
    spawned_by_[spec.parent].insert(object.id);
  if (const auto& name = settings_of(spec).name; !name.empty()) {
    if (!names_.emplace(name, object.id).second) {
      end_actor(object, {.kind = failure_kind::actor_died, .text = "has a name in use"}, false);
      object.unread = false; // `spawn` throws.
      return;
    }
    ++object.pins;
  }
  schedule(object);
}

void tracker::place_actor(actor_record& actor, node_index node) {
  actor.node = node;
  nodes_.occupy(node, settings_of(actor.origin).needs);
  // A node that gave the actor up has dropped its calls.
  for (const auto id : std::deque(actor.admitted)) {
    auto* call = find(id);
    if (call != nullptr && call->task && call->task->aborted())
      fail(*call, call->task->extras->abort_cause);
    else if (call != nullptr && call->task)
      assign_to(node, *call->task);
  }
}

void tracker::unplace_actor(actor_record& actor) {
  if (const auto node = std::exchange(actor.node, std::nullopt))
    nodes_.vacate(*node, settings_of(actor.origin).needs);
}

void tracker::order_call(object_record& call) {
  auto& task = *call.task;
  auto& target = *find(task.spec.actor);
  if (!target.actor) {
    const auto gone = failure_of(task.spec, failure_kind::actor_died,
                                 "was called after the job's last handle to its actor was dropped");
    return settle(call, outcome_for(task, failed_value(gone)));
  }
  auto& actor = *target.actor;
  if (actor.death) {
    target.unread = target.unread && task.spec.kind == task_kind::stop;
    return settle(call, outcome_for(task, actor.death));
  }
  if (!await_inputs(call))
    return;
  if (task.missing > 0 || actor.held.contains(task.spec.parent))
    actor.held[task.spec.parent].push_back(call.id);
  else
    admit(actor, task);
}

void tracker::admit(actor_record& actor, task_record& call) {
  call.state = task_state::admitted;
  actor.admitted.push_back(call.spec.id);
  if (actor.node)
    assign_to(*actor.node, call);
}

void tracker::release_calls(actor_id id, object_id caller) {
  auto& actor = *find(id)->actor;
  const auto queue = actor.held.find(caller);
  if (queue == actor.held.end())
    return;
  for (auto& calls = queue->second; !calls.empty(); calls.pop_front()) {
    const auto* call = find(calls.front());
    if (call == nullptr || !call->task || call->task->state == task_state::admitted)
      continue;
    if (call->task->missing > 0)
      return;
    admit(actor, *call->task);
  }
  actor.held.erase(queue);
}

void tracker::call_ended(const task_record& call) {
  auto* actor = find(call.spec.actor)->actor.get();
  if (actor == nullptr || actor->death)
    return;
  if (call.state != task_state::admitted)
    return unblocked_callers_.push_back({call.spec.actor, call.spec.parent});
  auto& order = actor->admitted;
  if (order.front() != call.spec.id) {
    ++actor->cancelled;
    return;
  }
  for (order.pop_front(); actor->cancelled > 0; --actor->cancelled, order.pop_front())
    if (const auto* next = find(order.front()); next != nullptr && next->task)
      break;
}

void tracker::on(node_index, call_aborted&& record) {
  auto* call = find(record.id);
  if (call == nullptr || !call->task || !call->task->aborted())
    return;
  auto cause = std::exchange(call->task->extras->abort_cause, nullptr);
  if (record.before_start)
    settle(*call, std::move(cause));
  else
    answer_cancellers(*call->task, false);
}

void tracker::on(node_index from, actor_ended&& record) {
  auto* object = find(record.id);
  if (object != nullptr && object->actor && object->actor->node == from)
    end_actor(*object, std::move(record.cause), record.crashed);
}

void tracker::end_actor(object_record& object, failure cause, bool crashed) {
  if (cause.function == no_function && cause.kind == failure_kind::actor_died) {
    cause.subject = task_kind::construct;
    cause.function = object.actor->origin.function;
    cause.name = settings_of(object.actor->origin).name;
  }
  end_actor(object, failed_value(cause));
  cause.stack.clear();
  if (crashed)
    warn_sparingly(describe(cause));
}

void tracker::end_actor(object_record& object, const value_ptr& death) {
  auto& actor = *object.actor;
  actor.death = death;
  unplace_actor(actor);
  if (const auto named = names_.find(settings_of(actor.origin).name);
      named != names_.end() && named->second == object.id) {
    names_.erase(named);
    unpin(object.id);
  }
  if (object.task)
    settle(object, death);
  auto calls = std::exchange(actor.admitted, {});
  for (const auto& [caller, held] : std::exchange(actor.held, {}))
    calls.insert(calls.end(), held.begin(), held.end());
  for (const auto id : calls) {
    if (auto* call = find(id); call != nullptr && call->task) {
      object.unread = object.unread && call->task->spec.kind == task_kind::stop;
      settle(*call, outcome_for(*call->task, death));
    }
  }
}

} // namespace troupe::lineage
