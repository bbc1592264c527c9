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
  note_spawned(object);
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
  nodes_.occupy(node, settings_of(actor.origin).needs);
  // A node that gave the actor up has dropped its calls.
  std::vector<object_record*> aborted;
  for (const auto id : actor.admitted) {
    if (auto* call = find(id); call != nullptr && call->task) {
      call->task->bytes_sent = 0;
      if (call->task->aborted())
        aborted.push_back(call);
    }
  }
  actor.bytes_sent = 0;
  actor.unsent = actor.admitted.size();
  for (auto* call : aborted)
    fail(*call, call->task->extras->abort_cause);
  actor.node = node;
  send_calls(actor);
}

/// Each call carries its own copy of its inputs, so only so many are out at a time.
void tracker::send_calls(actor_record& actor) {
  constexpr std::uint64_t window = 8 * limits::mib;
  for (; actor.node && actor.unsent > 0 && actor.bytes_sent < window; --actor.unsent) {
    const auto* call = find(actor.admitted[actor.admitted.size() - actor.unsent]);
    if (call == nullptr || !call->task)
      continue;
    auto& task = *call->task;
    auto bytes = sizeof(task_spec) + task.spec.arguments.size();
    for (const auto input : task.spec.inputs)
      bytes += find(input)->contents->bytes.size();
    actor.bytes_sent += task.bytes_sent = static_cast<std::uint32_t>(bytes);
    assign_to(*actor.node, task);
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
  ++actor.unsent;
  send_calls(actor);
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
  if (order.front() != call.spec.id)
    ++actor->cancelled;
  else
    for (order.pop_front(); actor->cancelled > 0; --actor->cancelled, order.pop_front())
      if (const auto* next = find(order.front()); next != nullptr && next->task)
        break;
  actor->unsent = std::min(actor->unsent, order.size());
  actor->bytes_sent -= call.bytes_sent;
  send_calls(*actor);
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
