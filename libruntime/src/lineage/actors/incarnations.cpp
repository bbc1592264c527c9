#include "lineage/actors/incarnations.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/actors/replay.hpp"

namespace troupe::lineage {

using namespace protocol;

void incarnations::start(object_record& object) {
  auto& actor = *object.actor;
  auto& log = actor.log;
  if (const auto plan = logs_.plan_rebuild(actor)) {
    actor.replay = *plan;
  } else if (actor.death()) {
    return replay_or_finish(object);
  } else if (const auto from = log.restart_point()) {
    actor.replay = {*from, log.past_newest()};
  } else if (!log.empty()) {
    const auto cause = actor.beyond_recovery(job_.settings.journal_bytes);
    job_.warn_sparingly(describe(cause));
    return end_actor(object, failed_value(cause), exit_kind::failed);
  }
  // Its constructor is to start anew, and will set its own timers again.
  if (log.empty() || (!actor.constructed && !log.newest().steps)) {
    job_.builtins.calls.actor_reset(object.id);
    calls_.end_own_deferred(actor);
  }
  actor.start_again();
  auto task = std::make_shared<task_record>();
  task->spec = actor.origin;
  task->attempt = actor.restarts();
  if (!log.empty()) {
    const auto& first = log[actor.replay.from];
    actor.cursor.reached = first.first_step;
    logs_.pin(actor, actor.replay.from);
    logs_.owe_products(actor);
    if (first.checkpoint)
      task->spec = {.id = object.id,
                    .kind = task_kind::construct,
                    .function = actor.origin.function,
                    .settings = actor.origin.settings};
    if (const auto* who = job_.durable.find(object.id); who != nullptr && first.checkpoint)
      task->spec.arguments = codec::encode(portable_arguments{who->address});
  }
  job_.tasks.begin(object, std::move(task));
  schedule(object);
}

void incarnations::schedule(object_record& object, std::optional<node_index> target) {
  auto& actor = *object.actor;
  // The node that a durable actor ran on before may have yet to join again.
  const auto* who = job_.durable.find(object.id);
  if (const auto error =
          job_.placement.prepare(object, need_of(actor), who != nullptr && who->was_constructed))
    return fail(object, error);
  if (object.task->missing > 0)
    return;
  if (!target && actor.reserved_on) {
    if (const auto node = job_.nodes.index_of(*actor.reserved_on);
        node && job_.nodes[*node].takes_work())
      target = node;
    else
      end_reservation(actor);
  }
  const auto [node, error] = job_.placement.place(object, target);
  if (error)
    return fail(object, error);
  if (!node)
    return;
  actor.place_on(*node);
  if (needs_devices(actor.needs()))
    actor.reserved_on = job_.nodes[*node].link;
  send_constructor(job_, object);
  // The first time there is nothing to replay, so calls can queue behind the constructor.
  if (actor.restarts() == 0) {
    actor.begin_serving();
    calls_.send(actor);
  }
}

void incarnations::adopt(actor_record& actor, node_index host) {
  actor.place_on(host);
  actor.begin_serving();
}

bool incarnations::unplace(object_record& object) {
  auto& actor = *object.actor;
  const actor_ended news{object.id, ending::retired, {}};
  if (actor.leaving()) {
    ended(object, news);
    return false;
  }
  // The node has dropped its calls, and its reservation.
  actor.reserved_on.reset();
  job_.nodes.vacate(*actor.node(), settings_of(actor.origin));
  actor.unplace();
  calls_.take_back(actor, news);
  return true;
}

void incarnations::end_reservation(actor_record& actor) {
  if (const auto link = std::exchange(actor.reserved_on, std::nullopt))
    if (const auto node = job_.nodes.index_of(*link))
      job_.nodes[*node].out.add(unreserve{actor.origin.id});
}

void incarnations::constructed(object_record& object, value_ptr result, bool unrepeatable) {
  auto& actor = *object.actor;
  if (actor.rollback)
    return;
  if (unrepeatable && !actor.log.empty())
    actor.log.newest().unusable = actor.log.newest().incomplete = true;
  if (actor.log.empty())
    job_.durable.serving(actor);
  if (!std::exchange(actor.constructed, true))
    actor.cursor.reached = actor.next_step = actor.cursor.high;
  job_.tasks.end(object, std::move(result));
  calls_.send(actor);
  if (actor.phase() == actor_phase::serving)
    record_serving(actor);
  if (actor.phase() != actor_phase::starting || actor.leaving())
    end_if_drained(object);
  else if (actor.log.empty())
    serve(object);
  else
    replay(object);
}

void incarnations::replay(object_record& object) {
  auto& actor = *object.actor;
  actor.begin_replay();
  try {
    const auto* who = job_.durable.find(object.id);
    send_logged_calls(job_, actor, who != nullptr && who->needs_save);
  } catch (const paged_log::damaged& problem) {
    abandon(object, actor.death_by(fmt::format("cannot be recovered from its log of calls: {}",
                                               problem.what())));
  }
}

void incarnations::replayed(object_record& object) {
  auto& actor = *object.actor;
  if (actor.leaving())
    return;
  if (actor.replay.segment < actor.replay.until)
    return replay(object);
  logs_.write_off(actor, actor.death_by("did not make it when its calls were replayed"));
  if (actor.replay.replay_only)
    shut_down(object, shutdown_mode::muted);
  else
    serve(object);
}

void incarnations::serve(object_record& object) {
  auto& actor = *object.actor;
  actor.begin_serving();
  record_serving(actor);
  actor.cursor.reached = actor.next_step;
  actor.rerunning = actor.next_step < actor.cursor.high;
  if (!actor.rerunning)
    job_.steps.unpin_all(actor.cursor);
  job_.durable.serving(actor);
  supervisors_.out.add(child_started{family_of(actor.origin)});
  calls_.send(actor);
  job_.objects.note_if_unused(object);
  end_if_drained(object);
}

void incarnations::record_serving(actor_record& actor) {
  const auto& node = job_.nodes.name_of(*actor.node());
  if (auto* shown = job_.history.member_for(actor.origin, actor.restarts() > 0)) {
    shown->state = history::member_state::alive;
    shown->node = node;
    shown->restarts = actor.restarts();
  }
  if (actor.restarts() == 0 || (actor.plan().durable && actor.restarts() == 1))
    return;
  auto& log = actor.log;
  const auto from = actor.replay.from;
  const bool restored = from >= log.oldest() && from < log.past_newest() && log[from].checkpoint;
  job_.history.note(history::mark_kind::recovery, actor.origin.id, node,
                    fmt::format("{} is back on node {}, {}", subject_of(actor.origin), node,
                                log.empty() ? "with a fresh state"
                                : restored  ? "from a checkpoint and any calls since"
                                            : "from its constructor and its calls"));
}

void incarnations::shut_down(object_record& object, shutdown_mode mode) {
  auto& actor = *object.actor;
  actor.begin_shutdown(mode);
  if (!actor.node())
    return ended(object, {object.id, ending::retired, {}});
  // The destructor of a state that is only half rebuilt must have no effect.
  const bool muted = mode >= shutdown_mode::muted || actor.phase() != actor_phase::serving;
  const bool hurried = !actor.moving() && (muted || mode == shutdown_mode::hurried);
  job_.nodes[*actor.node()].out.add(retire_actor{object.id, muted, hurried, actor.moving()});
}

void incarnations::abandon(object_record& object, const failure& cause) {
  auto& actor = *object.actor;
  actor.cursor.diverged = true;
  if (actor.replay.replay_only)
    logs_.write_off(actor, cause);
  else
    actor.pending_death = failed_value(cause);
  shut_down(object, shutdown_mode::muted);
}

void incarnations::diverged(object_record& object, const std::string& how) {
  auto& actor = *object.actor;
  const auto* call =
      actor.rerunning && actor.phase() == actor_phase::serving && !actor.admitted.empty()
          ? job_.objects.find_unfinished(actor.admitted.front())
          : nullptr;
  if (call != nullptr || !actor.constructed)
    roll_back(object, {failed_value(
                          divergence_of(call != nullptr ? call->task->spec : actor.origin, how))});
  else
    abandon(object, actor.death_by(how + "; a call that is replayed must do the same each time"));
}

void incarnations::roll_back(object_record& object, rollback why) {
  object.actor->cursor.diverged = true;
  object.actor->rollback = std::move(why);
  shut_down(object, shutdown_mode::muted);
}

void incarnations::finish_rollback(object_record& object) {
  auto& actor = *object.actor;
  const auto [cause, fails_call] = *std::exchange(actor.rollback, std::nullopt);
  const bool stands =
      !fails_call && job_.tasks.throw_away({object.id, actor.log.newest().steps.get(),
                                            actor.next_step, actor.cursor.high});
  if (!actor.log.empty()) {
    actor.constructed ? logs_.skip_steps(actor) : logs_.restart_constructor(actor);
    logs_.write_off(actor, failure_in(*cause));
  }
  if (!stands && !actor.constructed)
    actor.pending_death = cause;
  else if (!stands)
    calls_.end(job_.objects.at(actor.admitted.front()), cause);
}

void incarnations::ended(object_record& object, actor_ended news) {
  auto& actor = *object.actor;
  // Nothing that a call did counts once it is being rolled back.
  if (actor.rollback && (std::exchange(actor.exiting, false) || news.how == ending::exited ||
                         news.how == ending::failed))
    news.how = ending::retired;
  judge_.complete(object, news);
  const bool was_asked = actor.leaving();
  const bool moved = actor.moving() && news.how == ending::retired;
  const bool was_idle = actor.phase() == actor_phase::serving && !object.task && !news.in_call;
  const bool bad_checkpoint = news.how == ending::unrestorable ||
                              (exit_judge::is_restoring(object) && news.how == ending::crashed &&
                               news.verdict == blame::culprit);
  if (actor.node())
    job_.nodes.vacate(*actor.node(), settings_of(actor.origin));
  actor.go_down();
  auto* call = calls_.take_back(actor, news);
  if (actor.rollback) {
    finish_rollback(object);
    call = nullptr;
  }
  // Now, as the news comes just ahead of the release of all that the actor held.
  if (!actor.log.empty() && !actor.death() && !actor.pending_death)
    logs_.pin(actor, actor.log.restart_point().value_or(actor.log.oldest()));
  if (object.task)
    job_.tasks.discard(object, carried_value());
  const bool fell_back = bad_checkpoint && logs_.fall_back(actor, news.cause);
  const bool replay_only = std::exchange(actor.replay.replay_only, false);
  if (replay_only && !fell_back)
    judge_.judge_replay_only(actor, news, was_asked);
  const bool diverged = std::exchange(actor.cursor.diverged, false);

  if (actor.death())
    return replay_or_finish(object);
  if (actor.pending_death) {
    if (diverged)
      job_.warn_sparingly(headline(failure_in(*actor.pending_death)));
    return end_actor(object, actor.pending_death, diverged ? exit_kind::failed : exit_kind::obeyed);
  }
  if (!replay_only && end_if_final(object, news, call))
    return;
  if (auto* who = job_.durable.find(object.id); who != nullptr && who->pauses)
    return job_.durable.paused(*who);
  if (moved && actor.log.empty() && !actor.halting) {
    judge_.judge(actor, news, nullptr, was_idle);
    return supervisors_.report_exit(actor, exit_kind::failed, news.cause, true);
  }
  // What the tracker has brought about itself is no failure of the actor's.
  if (replay_only || (news.how == ending::retired && !actor.halting) ||
      (fell_back && news.how == ending::unrestorable))
    return actor.halting ? supervisors_.report_exit(actor, exit_kind::obeyed, news.cause)
                         : suspend(object);
  supervisors_.report_exit(actor, judge_.judge(actor, news, call, was_idle), news.cause,
                           news.how == ending::node_lost);
}

void incarnations::suspend(object_record& object) {
  if (object.dormant)
    job_.objects.wake(object);
  object.actor->suspend();
  supervisors_.report_suspension(*object.actor);
}

bool incarnations::end_if_final(object_record& object, const actor_ended& news,
                                const object_record* call) {
  const auto& plan = object.actor->plan();
  const bool willing = news.how == ending::stopped ||
                       (news.how == ending::exited && plan.restarts != restart::permanent) ||
                       (call != nullptr && call->task->spec.kind == task_kind::stop);
  if (!willing && news.how != ending::unable && plan.state != recover::none)
    return false;
  const bool excused = news.how == ending::node_lost;
  if (news.how == ending::crashed || excused || (news.how == ending::unable && object.contents))
    job_.warn_sparingly(headline(news.cause));
  end_actor(object, failed_value(news.cause), willing ? exit_kind::obeyed : exit_kind::failed,
            excused);
  return true;
}

void incarnations::end_actor(object_record& object, const value_ptr& death, exit_kind how,
                             bool excused) {
  auto& actor = *object.actor;
  actor.die(death);
  job_.history.member_ended(object.id);
  job_.durable.died(actor);
  const auto named = names.find(settings_of(actor.origin).name);
  const bool was_named = named != names.end() && named->second == object.id;
  if (was_named) {
    names.erase(named);
    job_.objects.unpin(object.id);
  }
  if (actor.plan().state == recover::fresh)
    for_each_held(actor.origin, [&](object_id id) { job_.objects.unpin(id); });
  if (!object.contents) {
    object.task ? void(job_.tasks.end(object, death)) : job_.objects.settle(object, death);
    // A supervisor has logged why, or it was asked for.
    object.unread = object.unread && how != exit_kind::obeyed;
    // Whoever looks for its name learns only that there is no such actor.
    if (was_named)
      job_.objects.report_unread(object);
  }
  calls_.refuse_all(object);
  job_.builtins.calls.actor_ended(object);
  supervisors_.report_exit(actor, how, failure_in(*death), excused);
  replay_or_finish(object);
}

void incarnations::end_actor_now(object_record& object, const value_ptr& death,
                                 shutdown_mode mode) {
  object.actor->pending_death = death;
  if (object.actor->awaits_order())
    end_actor(object, death);
  else
    shut_down(object, mode);
}

void incarnations::end_if_drained(object_record& object) {
  const auto& actor = *object.actor;
  if (actor.drain_cause && !actor.death() && actor.admitted.empty() && actor.held.empty() &&
      (actor.phase() == actor_phase::down || (!actor.in_transit() && !object.task)))
    end_actor_now(object, actor.drain_cause, shutdown_mode::graceful);
}

void incarnations::replay_or_finish(object_record& object) {
  auto& actor = *object.actor;
  if (logs_.plan_rebuild(actor))
    return suspend(object);
  actor.finish();
  end_reservation(actor);
  job_.steps.unpin_all(actor.cursor);
  logs_.trim(actor);
  job_.objects.note_if_unused(object);
}

} // namespace troupe::lineage
