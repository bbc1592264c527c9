#include "lineage/builtins/triggers.hpp"

#include <troupe/detail/buffer.hpp>

namespace troupe::lineage {

using namespace protocol;

namespace {

/// As a `ref<std::string>` has it.
value_ptr why_it_ended(const actor_record& dead) {
  const auto text = headline(failure_in(*dead.death()));
  detail::writer out;
  out.borrows = false;
  out.numbers(text.data(), text.size());
  return carried_value(std::move(out.own));
}

} // namespace

value_ptr cancellation_by_reset(const task_spec& call) {
  return failed_value(
      failure_of(call, failure_kind::cancelled, "was cancelled, as its actor has started afresh"));
}

void triggers::start_call(object_record& call) {
  const auto& spec = call.task->spec;
  if (!is_durable(spec.actor) && !job_.objects.at(spec.actor).is_live_actor())
    return due.push_back(call.id); // To be refused.
  by_actor_[spec.actor].insert(call.id);
  // It may outlast its caller's node.
  for (const auto id : spec.inputs)
    job_.copies.replicate_if_exposed(job_.objects.at(id));
  waits_.start_clock(call);
  if (spec.terms->repeats)
    repetitions_[call.id] = {waits_.alarm_of(call.id).value(), id_source(call.id)};
  if (spec.terms->delay_ns)
    return;
  if (auto& trigger = job_.objects.at(spec.terms->target); trigger.contents)
    due.push_back(call.id);
  else
    waits_.wait_for(call, trigger);
}

void triggers::start_monitor(object_record& monitor) {
  const auto& target = job_.objects.find_or_lost(monitor.task->spec.terms->target);
  if (target.is_live_actor())
    by_actor_[target.id].insert(monitor.id);
  else if (target.actor)
    waits_.end(monitor, why_it_ended(*target.actor));
  else
    waits_.fail(monitor, failure_kind::actor_died,
                "was made after the job's last handle to its actor was dropped");
}

void triggers::ring(object_record& call) {
  // A durable actor's is left to its next stay.
  if (!clocks_run_ && call.task->spec.root != object_id{})
    return;
  if (!clocks_run_)
    return end_quietly(call, failed_value(failure_of(call.task->spec, failure_kind::cancelled,
                                                     "came due as its job was ending")));
  if (const auto series = repetitions_.find(call.id); series != repetitions_.end())
    make_call(call, series->second);
  else
    due.push_back(call.id);
}

void triggers::make_call(object_record& repeating, repetition& series) {
  auto task = make_pooled<task_record>();
  task->spec = repeating.task->spec;
  task->spec.id = series.last = series.calls.next();
  task->spec.step = 0;
  if (const auto& more = repeating.task->extras)
    task->more().code = more->code;
  auto& call = job_.objects.create(series.last).first;
  call.maker_kind = task_kind::call;
  call.maker = task->spec.function;
  call.is_hosted = repeating.is_hosted;
  job_.tasks.begin(call, std::move(task)).defer();
  due.push_back(call.id);
  waits_.wait_for(repeating, call);
}

void triggers::advance(object_record& call) {
  const auto found = repetitions_.find(call.id);
  if (found == repetitions_.end())
    return due.push_back(call.id);
  auto& series = found->second;
  const auto& spec = call.task->spec;
  const auto outcome = job_.objects.at(series.last).contents;
  const auto has_failed = [&](object_id id) { return job_.objects.at(id).obstacle() != nullptr; };
  if (is_failure(outcome) &&
      (std::ranges::any_of(spec.inputs, has_failed) ||
       (is_durable(spec.actor) && failure_in(*outcome).kind == failure_kind::actor_died)))
    return end_quietly(call, outcome);
  // It keeps its beat, and skips those that it has missed.
  const std::chrono::nanoseconds period(spec.terms->delay_ns.value());
  series.due += ((job_.now - series.due) / period + 1) * period;
  waits_.set_alarm(call.id, series.due);
}

object_record* triggers::release(task_id id) {
  auto* call = job_.objects.find_unfinished(id);
  if (call != nullptr) {
    forget(*call);
    call->task->undefer();
  }
  return call;
}

void triggers::forget(const object_record& object) {
  repetitions_.erase(object.id);
  const auto beside = by_actor_.find(actor_of(object.task->spec));
  if (beside != by_actor_.end() && beside->second.erase(object.id) > 0 && beside->second.empty())
    by_actor_.erase(beside);
}

task_id triggers::last_call_of(task_id repeating) const {
  const auto found = repetitions_.find(repeating);
  return found != repetitions_.end() ? found->second.last : task_id{};
}

auto triggers::beat_of(task_id repeating) const
    -> std::optional<std::pair<instant, std::uint64_t>> {
  const auto found = repetitions_.find(repeating);
  if (found == repetitions_.end())
    return std::nullopt;
  const auto& series = found->second;
  return std::pair(series.due, series.calls.step() - (waits_.alarm_of(repeating) ? 0 : 1));
}

void triggers::set_beat(task_id repeating, instant next, std::uint64_t beats) {
  auto& series = repetitions_.at(repeating);
  series.due = next;
  series.calls.seek(beats);
}

void triggers::await_beat(object_record& repeating) {
  const auto series = repetitions_.find(repeating.id);
  if (series == repetitions_.end())
    return;
  waits_.clear_alarm(repeating.id);
  series->second.last = series->second.calls.next();
  waits_.wait_for(repeating, job_.objects.at(series->second.last));
}

void triggers::end_quietly(object_record& object, value_ptr outcome) {
  forget(object);
  waits_.end(object, std::move(outcome));
  object.unread = false;
}

void triggers::actor_ended(const object_record& actor) {
  const auto beside = by_actor_.find(actor.id);
  if (beside == by_actor_.end())
    return;
  const auto reason = why_it_ended(*actor.actor);
  for (const auto id : id_set(beside->second)) {
    auto& each = job_.objects.at(id);
    end_quietly(each, is_call(each.task->spec.kind) ? actor.actor->death() : reason);
  }
}

void triggers::actor_reset(actor_id id) {
  const auto beside = by_actor_.find(id);
  if (beside == by_actor_.end())
    return;
  for (const auto each : id_set(beside->second))
    if (auto& own = job_.objects.at(each);
        own.task->spec.parent == id && is_call(own.task->spec.kind))
      end_quietly(own, cancellation_by_reset(own.task->spec));
}

} // namespace troupe::lineage
