#include "lineage/job_state.hpp"

namespace troupe::lineage {

using namespace protocol;

void job_state::propagate() {
  for (;;) {
    if (!copies.logs_to_trim.empty()) {
      for (const auto id : std::exchange(copies.logs_to_trim, {}))
        if (auto* maker = objects.find(id); maker != nullptr && maker->actor)
          actors.logs.trim(*maker->actor);
    } else if (!durable.to_start.empty()) {
      for (const auto id : std::exchange(durable.to_start, {}))
        if (auto* step = objects.find_unfinished(id))
          start(*step);
    } else if (!durable.to_abort.empty()) {
      for (const auto id : std::exchange(durable.to_abort, {}))
        host.abort(id);
    } else if (!objects.changed.empty()) {
      for (const auto id : std::exchange(objects.changed, {}))
        if (auto* input = objects.find(id))
          work.input_changed(*input);
    } else if (!actors.calls.unblocked.empty()) {
      for (const auto& [id, caller] : std::exchange(actors.calls.unblocked, {}))
        is_durable(id) ? requests.release_calls(id, caller) : actors.release_calls(id, caller);
    } else if (!builtins.calls.due.empty()) {
      for (const auto id : std::exchange(builtins.calls.due, {}))
        if (auto* call = builtins.calls.release(id))
          order_call(*call);
    } else if (!builtins.withdrawn.empty()) {
      for (const auto id : std::exchange(builtins.withdrawn, {}))
        work.withdraw(id);
    } else if (builtins.logs.wake_readers() || durable.follow_work()) {
      continue;
    } else if (!copies.to_rebuild.empty()) {
      for (const auto id : std::exchange(copies.to_rebuild, {}))
        if (auto* lost = objects.find(id); lost != nullptr && lost->rebuilding())
          lost->is_product() ? actors.rebuild(*lost) : tasks.rebuild(*lost);
    } else if (!objects.maybe_unused.empty()) {
      auto* object = objects.find(objects.maybe_unused.back());
      objects.maybe_unused.pop_back();
      if (object != nullptr && !object->dormant && object->unused())
        collect(*object);
      else if (object != nullptr && object->abandoned() && object->is_passive())
        builtins.abandon(*object);
      else if (object != nullptr && object->is_passive())
        objects.note_if_unused(*object); // A sweep has found lineage that still names it.
      else if (object != nullptr && object->abandoned())
        work.abort(*object, failure_of(object->task->spec, failure_kind::cancelled,
                                       "was cancelled, as the task that it was for has failed"));
    } else if (!slot_refs.settle()) {
      return;
    }
  }
}

void job_state::start(object_record& object) {
  const auto& spec = object.task->spec;
  object.task->is_held = false;
  if (spec.kind == task_kind::builtin && is_durable_channel(spec.terms->target)) {
    if (spec.terms->does == builtin::read)
      return requests.read_channel(object);
    durable.write_to_channel(spec);
    return void(tasks.end(object, carried_value()));
  }
  if (spec.terms)
    return builtins.start(object);
  switch (spec.kind) {
  case task_kind::function:
    return tasks.schedule(object);
  case task_kind::construct:
    return actors.create(object);
  case task_kind::supervise:
    return actors.supervisors.create(object);
  case task_kind::allocate:
    return slots.begin(object.id, codec::decode<slot_wish>(spec.arguments));
  default:
    if (shutdown)
      shutdown->note_call(spec);
    order_call(object);
  }
}

void job_state::order_call(object_record& call) {
  is_durable(call.task->spec.actor) ? requests.order_call(call) : actors.order_call(call);
}

void job_state::collect(object_record& object) {
  objects.report_unread(object);
  if (object.is_live_actor())
    return actors.lives.end_actor_now(
        object, failed_value(object.actor->death_by("has stopped, as its last handle was dropped")),
        shutdown_mode::graceful);
  if (object.maker_kind == task_kind::allocate)
    slot_refs.free(object.id);
  if (object.maker == no_function)
    builtins.collected(object);
  garbage.collect(object);
}

} // namespace troupe::lineage
