#include "lineage/resume/record_encoder.hpp"

namespace troupe::lineage {

using namespace protocol;

stored_object record_encoder::encode(object_record& object) {
  const auto parent = object.parent.lock();
  stored_object made{.id = object.id,
                     .contents = object.contents,
                     .maker_kind = object.maker_kind,
                     .maker = object.maker,
                     .digest = object.digest,
                     .step = object.step,
                     .parent = parent ? parent->taker : object_id{},
                     .readers = object.readers,
                     .unread = object.unread,
                     .once = object.once,
                     .passed_on = object.passed_on,
                     .unwrapped = object.unwrapped,
                     .is_read_by_main = object.is_read_by_main};
  if (const auto& from = object.lineage;
      from && (object.can_be_rebuilt() || from->loss || from->unreplicable))
    made.lineage = make_pooled<stored_lineage>(
        stored_lineage{from->recipe ? from->recipe->spec.id : task_id{}, from->actor, from->varies,
                       from->loss, from->unreplicable && !object.can_be_rebuilt()});
  // A rebuild starts again when it is needed, and a constructor with its actor.
  if (object.actor)
    made.actor = std::make_shared<stored_actor>(encode(*object.actor));
  else if (object.task && !object.contents)
    made.task = make_pooled<stored_work>(encode(*object.task));
  else if (object.maker_kind == task_kind::supervise && job_.actors.supervisors.contains(object.id))
    made.supervisor =
        std::make_shared<stored_supervisor>(job_.actors.supervisors.to_store(object.id));
  else if (object.maker_kind == task_kind::builtin)
    made.stream = job_.builtins.logs.save(object.id, streams_);
  return made;
}

stored_work record_encoder::encode(const task_record& task) {
  const auto id = task.spec.id;
  stored_work made{.spec = task.spec,
                   .serial = task.serial,
                   .first_step = task.first_step(),
                   .last_step = task.cursor.high,
                   .repeated = task.repeated || task.is_rebuild(),
                   .diverged = task.cursor.diverged,
                   .is_orphan = task.kin.is_orphan()};
  if (task.is_deferred()) {
    made.stage = job_.builtins.calls.is_beating(id) ? work_stage::beating : work_stage::deferred;
    const auto [alarm, beats] = job_.builtins.schedule_of(id);
    if (alarm)
      made.due = job_.wall + std::chrono::nanoseconds(*alarm - job_.now).count();
    made.beats = beats;
  } else if (task.state() == task_state::admitted) {
    made.stage = task.bytes_sent > 0 || task.attempt > 0 ? work_stage::sent : work_stage::admitted;
  } else if (task.state() == task_state::placed) {
    made.stage = work_stage::sent;
  }
  if (task.steps)
    made.steps = make_pooled<stored_journal>(task.steps->save(streams_));
  if (const auto& more = task.extras) {
    made.disowned = more->disowned;
    // A call that is being cancelled may have started, and then goes on.
    made.abort_cause = is_call(task.spec.kind) ? nullptr : more->abort_cause;
    made.unrepeatable = more->unrepeatable ? failed_value(*more->unrepeatable) : nullptr;
    made.earlier_result = more->earlier_result;
  }
  return made;
}

stored_actor record_encoder::encode(actor_record& actor) {
  stored_actor made{.origin = actor.origin,
                    .number = actor.number,
                    .death = actor.death(),
                    .drain_cause = actor.drain_cause,
                    .pending_death = actor.pending_death,
                    .first_call = actor.admitted.empty() ? task_id{} : actor.admitted.front(),
                    .next_step = actor.next_step,
                    .last_step = actor.cursor.high,
                    .log = job_.actors.logs.save(actor, streams_),
                    .has_started = actor.node() || actor.restarts() > 0 || actor.awaits_order(),
                    .constructed = actor.constructed,
                    .diverged = actor.cursor.diverged && (actor.rollback || actor.pending_death),
                    .exiting = actor.exiting,
                    .unsaveable = actor.unsaveable};
  if (const auto& why = actor.rollback) {
    made.rollback_cause = why->cause;
    made.rollback_fails_call = why->fails_call;
  }
  if (actor.save_problem)
    made.save_problem = *actor.save_problem;
  if (made.log.empty() ? made.death != nullptr : made.log.front().checkpoint != nullptr)
    made.origin.arguments.clear();
  return made;
}

} // namespace troupe::lineage
