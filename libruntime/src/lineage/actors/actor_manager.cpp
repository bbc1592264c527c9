#include "lineage/actors/actor_manager.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;

void actor_manager::create(object_record& object, std::optional<node_index> started_on) {
  auto& actor = *(object.actor = std::make_unique<actor_record>());
  // Actors are often made by the thousand, with the same options.
  if (auto& settings = object.task->spec.settings;
      settings && last_settings_ && *settings == *last_settings_)
    settings = last_settings_;
  else
    last_settings_ = settings;
  actor.origin = object.task->spec;
  actor.number = ++supervisors.last_number;
  job_.history.member_for(actor.origin);
  const auto& plan = actor.plan();
  if (plan.state == recover::state)
    logs.open(actor);
  else if (plan.state == recover::fresh)
    for_each_held(actor.origin, [&](object_id id) { job_.objects.pin(id); });
  if (!plan.durable)
    warn_if_unrecoverable(actor.origin);
  supervisors.add_child(object);
  if (const auto why = supervisors.end_of(plan.supervisor))
    return lives.end_actor(object, failed_value(actor.death_by("was not started, as " + *why)));
  if (const auto& name = settings_of(actor.origin).name; !name.empty() && !plan.durable) {
    if (!lives.names.emplace(name, object.id).second) {
      auto cause = actor.death_by("has a name in use");
      cause.kind = failure_kind::refused; // So `spawn` throws.
      return lives.end_actor(object, failed_value(cause));
    }
    ++object.pins;
  }
  started_on ? lives.adopt(actor, *started_on) : lives.schedule(object);
}

void actor_manager::warn_if_unrecoverable(const task_spec& constructor) {
  if (!settings_of(constructor).plan.by_default)
    return;
  if (const auto [type, fresh] = unrecoverable_types_.insert(function_name(constructor.function));
      fresh)
    job_.warn(fmt::format("actor {} cannot be serialised, so it dies with its process; give it "
                          "a serialize method, or set actor_options::recover",
                          *type));
}

bool actor_manager::is_awaited(const object_record& object) const {
  const auto& actor = *object.actor;
  const auto* who = job_.durable.find(object.id);
  return !object.contents || actor.replay.replay_only || !actor.admitted.empty() ||
         actor.drain_cause || (who != nullptr && who->needs_save);
}

input_need actor_manager::need_of(const task_spec& call) const {
  if (is_durable(call.actor))
    return input_need::on_driver;
  return job_.objects.at(call.actor).actor->log.empty() ? input_need::any_copy
                                                        : input_need::recoverable;
}

void actor_manager::order_call(object_record& call) {
  auto& task = *call.task;
  auto& target = job_.objects.at(task.spec.actor);
  if (!target.actor && supervisors.contains(target.id))
    return supervisors.stop(call);
  if (!target.actor)
    return calls.refuse(
        call, failed_value(
                  failure_of(task.spec, failure_kind::actor_died,
                             "was called after the job's last handle to its actor was dropped")));
  auto& actor = *target.actor;
  const bool is_stop = task.spec.kind == task_kind::stop;
  if (actor.death())
    return calls.refuse(call, actor.death());
  if (actor.drain_cause && !is_stop)
    return calls.end(call, actor.drain_cause);
  if (auto error = job_.placement.await_inputs(call, need_of(task.spec)))
    return calls.end(call, std::move(error));
  calls.enqueue(actor, task);
  // There is no point in waiting out a back-off only to be stopped, unless its constructor has yet
  // to have a fair try.
  if (is_stop && actor.phase() == actor_phase::down && (target.contents || actor.failures > 1) &&
      actor.admitted.size() == 1 && task.state() == task_state::admitted)
    lives.end_actor(target, failed_value(actor.death_by("has been stopped")));
}

void actor_manager::release_calls(actor_id id, object_id caller) {
  auto& object = job_.objects.at(id);
  calls.release(*object.actor, caller);
  lives.end_if_drained(object);
}

void actor_manager::call_finished(node_index from, object_record& call, finished&& record) {
  const auto& task = *call.task;
  auto& actor = *job_.objects.at(task.spec.actor).actor;
  if (actor.rerunning && !actor.cursor.diverged && actor.cursor.reached < actor.cursor.high &&
      !is_failure(record.result) &&
      !job_.tasks.throw_away({task.spec.actor, actor.log.newest().steps.get(), actor.cursor.reached,
                              actor.cursor.high}))
    lives.diverged(job_.objects.at(task.spec.actor), "was rerun, and this time ended sooner");
  if (actor.rollback)
    return job_.copies.add(from, record.id, record.serial); // Which drops it.
  job_.history.ran(task.spec, task.attempt, from, record.took, record.result, false);
  if (actor.cursor.diverged) {
    record.result = actor.pending_death;
  } else {
    actor.progressed = true;
    actor.suspect = false;
    actor.crashes = 0;
    actor.hindered_since = 0;
    if (!actor.log.empty() && record.digest != 0 && actor.plan().durable)
      call.digest = record.digest;
    if (!actor.log.empty())
      logs.log_call(from, call, record);
  }
  calls.end(call, std::move(record.result), task.again ? std::nullopt : std::optional(from));
  job_.copies.add(from, record.id, record.serial);
  if (record.found)
    job_.copies.add_replica(call, record.found->replica);
}

void actor_manager::checkpointed(actor_record& actor, const protocol::checkpointed& record) {
  if (actor.log.empty() || actor.cursor.diverged)
    return;
  job_.durable.saved(actor, record);
  logs.add_checkpoint(actor, record);
}

void actor_manager::warn_of(actor_record& actor, const slow_saves& news) {
  if (!std::exchange(actor.warned_of_slow_saves, true))
    job_.warn_sparingly(fmt::format(
        "saving {} takes most of its time: {} {}, so it is saved after each such call. Make the "
        "method const if it changes nothing, put that part in troupe::once, or set "
        "actor_options::deterministic if it may safely run again",
        subject_of(actor.origin), subject_of(task_kind::call, news.method, {}), news.cause));
}

void actor_manager::on(child_order&& record) {
  auto* object = job_.objects.find(record.child);
  if (object == nullptr || !object->actor ||
      (object->actor->death() && record.what != command::start))
    return;
  auto& actor = *object->actor;
  const bool down = actor.awaits_order();
  // For a child that was added just as its supervisor ended, only the tracker still has the cause.
  if (const auto why = supervisors.end_of(actor.plan().supervisor))
    record.cause.text = "was stopped, as " + *why;
  const auto cause = failed_value(actor.named_in(std::move(record.cause)));
  switch (record.what) {
  case command::start:
    return down ? lives.start(*object) : void();
  case command::halt:
    // If it is down, the news of that has crossed this order, and is taken for the answer.
    actor.halting = !down;
    return down ? void() : lives.shut_down(*object, shutdown_mode::hurried);
  case command::end:
    return lives.end_actor_now(*object, cause, shutdown_mode::hurried);
  case command::drain:
    actor.drain_cause = cause;
    lives.end_if_drained(*object);
    return down && !actor.death() ? lives.start(*object) : void();
  }
}

void actor_manager::on(observed&& record) {
  // No step must be stored that no journal takes, or a restart would replay from it.
  if (job_.steps.record(record))
    job_.durable.observed(record);
}

void actor_manager::rebuild(object_record& product) {
  auto& object = job_.objects.at(product.lineage->actor);
  auto& actor = *object.actor;
  if (actor.phase() == actor_phase::gone)
    lives.replay_or_finish(object);
  else if (actor.awaits_order() || actor.ends_soon() || product.lineage->owed)
    return; // This incarnation or the next sees to it.
  else if (!actor.death() && !actor.log.restart_point())
    job_.copies.give_up(product, actor.beyond_recovery(job_.settings.journal_bytes));
  else
    lives.shut_down(object, shutdown_mode::muted);
}

} // namespace troupe::lineage
