#include "lineage/builtins/builtin_router.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;

void builtin_router::start(object_record& object) {
  const auto& spec = object.task->spec;
  const auto& terms = *spec.terms;
  object.task->defer();
  switch (terms.does) {
  case builtin::deferred_call:
    return calls.start_call(object);
  case builtin::monitor:
    return calls.start_monitor(object);
  case builtin::promise:
    keys_[terms.target] = object.id;
    return results.advance(object);
  case builtin::timer:
  case builtin::forward:
  case builtin::unwrap:
  case builtin::read:
  case builtin::room:
    waits_.start_clock(object);
    return advance(object);
  case builtin::fulfil:
  case builtin::reject:
    results.set(spec);
    break;
  case builtin::open_channel:
    keys_[terms.target] = object.id;
    logs.open(object.id, terms.target);
    break;
  case builtin::open_stream:
    logs.open(object.id, {});
    break;
  case builtin::send:
    logs.send(spec);
    break;
  case builtin::close:
    logs.close(terms.target, carried_value());
  }
  waits_.end(object, carried_value());
}

void builtin_router::resume(object_record& object, instant due, std::uint64_t beats) {
  start(object);
  // What it waits for may be there already.
  if (!waits_.alarm_of(object.id))
    return;
  waits_.clear_alarm(object.id);
  waits_.set_alarm(object.id, due);
  if (object.task->spec.terms->repeats)
    calls.set_beat(object.id, due, beats);
}

void builtin_router::restore(object_id id, const stored_stream& stored) {
  logs.restore(id, stored);
  if (stored.key != object_id{} && !stored.end)
    keys_[stored.key] = id;
}

std::pair<std::optional<instant>, std::uint64_t> builtin_router::schedule_of(task_id id) const {
  if (const auto beat = calls.beat_of(id))
    return *beat;
  return {waits_.alarm_of(id), 0};
}

void builtin_router::advance(object_record& object) {
  switch (object.task->spec.terms->does) {
  case builtin::deferred_call:
    return calls.advance(object);
  case builtin::promise:
  case builtin::forward:
  case builtin::unwrap:
    return results.advance(object);
  case builtin::read:
  case builtin::room:
    return logs.advance(object);
  default:
    return;
  }
}

void builtin_router::end(object_record& object, value_ptr outcome) {
  // Its owner may have a read of a durable actor's channel.
  if (const auto read = job_.owners.finish(object.id))
    job_.owners.send(*read);
  calls.forget(object);
  logs.forget(object);
  waits_.end(object, std::move(outcome));
}

void builtin_router::abandon(object_record& object) {
  object.parent.reset();
  end(object, failed_value(failure_of(object.task->spec, failure_kind::cancelled,
                                      "was cancelled, as nobody held its ref")));
}

void builtin_router::collected(const object_record& object) {
  if (object.maker_kind == task_kind::builtin)
    return logs.drop(object.id);
  const auto key = keys_.find(object.id);
  if (key == keys_.end())
    return;
  const auto id = key->second;
  keys_.erase(key);
  results.abandon(id);
  logs.close(id, failed_value({.kind = failure_kind::broken_promise,
                               .text = "a channel was never closed, and its last holder has "
                                       "dropped it or ended"}));
}

void builtin_router::ring_alarms() {
  constexpr int most_at_once = 4096;
  for (int rung = 0; rung < most_at_once; ++rung) {
    auto* object = waits_.take_due();
    if (object == nullptr)
      return;
    const auto& terms = *object->task->spec.terms;
    if (terms.does == builtin::deferred_call) {
      calls.ring(*object);
    } else if (terms.does == builtin::timer) {
      waits_.end(*object, carried_value());
    } else {
      const auto* late = &job_.objects.at(terms.target);
      if (terms.owns_target)
        withdrawn.push_back(late->id);
      if (late->task && late->task->spec.terms && late->task->spec.terms->owns_target)
        late = &job_.objects.at(late->task->spec.terms->target);
      auto cause = late->task ? failure_of(late->task->spec, failure_kind::timed_out, {})
                              : failure{.kind = failure_kind::timed_out,
                                        .subject = late->maker_kind,
                                        .function = late->maker};
      cause.text = fmt::format("had no result by its deadline of {:g} s",
                               duration(std::chrono::nanoseconds(terms.delay_ns.value())).count());
      waits_.end(*object, failed_value(cause));
    }
  }
}

object_record* builtin_router::work_behind(const object_record& object) const {
  const auto& terms = object.task->spec.terms;
  auto* target =
      terms && terms->owns_target ? job_.objects.find_unfinished(terms->target) : nullptr;
  return target != nullptr && !target->contents ? target : nullptr;
}

object_status builtin_router::status_of(const object_record& object) const {
  const auto& spec = object.task->spec;
  const auto alarm = waits_.alarm_of(object.id);
  const auto left = fmt::format("{:.3f} s", duration(alarm.value_or(job_.now) - job_.now).count());
  const auto waits = [&](const char* state, object_id other) {
    return object_status{.state = alarm ? fmt::format("waits up to {} for", left) : state,
                         .awaits = {other},
                         .on = alarm ? reliance::loose : reliance::all};
  };
  switch (spec.terms->does) {
  case builtin::deferred_call:
  case builtin::timer:
    if (!spec.terms->delay_ns)
      return waits("is to be called once this is ready:", spec.terms->target);
    if (const auto last = calls.last_call_of(object.id); !alarm && last != task_id{})
      return {.state = "repeats until it is cancelled, and has made",
              .awaits = {last},
              .on = reliance::loose};
    return {.state = "is due in " + left};
  case builtin::monitor:
    return {.state = "waits for the end of", .awaits = {spec.terms->target}, .on = reliance::loose};
  case builtin::read:
    return spec.inputs.empty() ? object_status{.state = "waits for its holder's next element"}
                               : waits("waits for the next element of", spec.inputs.front());
  case builtin::room:
    return {.state = "is full, and waits for its reader"};
  default:
    const auto* source = results.source_of(spec);
    return source != nullptr ? waits("waits for", source->id)
                             : object_status{.state = "has yet to be set by one of its holders"};
  }
}

} // namespace troupe::lineage
