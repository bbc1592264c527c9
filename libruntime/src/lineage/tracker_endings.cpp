// How an actor's incarnation has ended, and who is to blame. Its supervisor decides what follows.
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

constexpr int crashes_of_a_poison_call = 2;

/// What a call gives for having been under way when its actor went down.
value_ptr cut_short(const task_record& call, const actor_ended& news, const std::string& sequel) {
  const bool crash = news.how == ending::crashed || news.how == ending::node_lost;
  auto cause =
      failure_of(call.spec, crash ? failure_kind::worker_crashed : failure_kind::actor_died,
                 news.cause.text + sequel);
  cause.node = news.cause.node;
  cause.signal = news.cause.signal;
  cause.stack = news.cause.stack;
  return failed_value(cause);
}

bool is_restoring(const object_record& object) {
  auto& actor = *object.actor;
  return object.task && !actor.log.empty() && actor.log[actor.replay.from].checkpoint;
}

} // namespace

void tracker::on(node_index from, exiting&& record) {
  auto* object = actor_on(from, record.id);
  if (object == nullptr)
    return;
  object->actor->exiting = true;
  if (is_kept(record.id))
    kept_->exited = object->actor->plan().restarts != restart::permanent;
}

void tracker::on(node_index from, actor_ended&& record) {
  if (auto* object = actor_on(from, record.id))
    incarnation_ended(*object, std::move(record));
}

void tracker::spell_out(object_record& object, actor_ended& news) {
  auto& actor = *object.actor;
  if (news.how == ending::retired)
    news.cause = {.kind = failure_kind::actor_died,
                  .text =
                      actor.moving ? "has left a draining node" : "was stopped by its supervisor"};
  if (std::exchange(actor.exiting, false) && news.how != ending::exited) {
    warn_sparingly(headline(about(actor, news.cause)) + ", in its destructor");
    news = {object.id,
            ending::exited,
            {.kind = failure_kind::actor_died, .text = "has exited, by exit_actor()"}};
  }
  news.cause = about(actor, std::move(news.cause));
  if (news.how != ending::crashed || !news.in_call)
    return;
  if (news.in_save)
    news.cause.text += ", while it was being saved";
  else if (is_restoring(object))
    news.cause.text += ", while it was being restored";
  else if (object.task && news.last_call == object.id)
    news.cause.text += ", in its constructor";
  else if (actor.phase == actor_phase::replaying)
    news.cause.text += ", in the replay of its calls";
}

void tracker::incarnation_ended(object_record& object, actor_ended news) {
  auto& actor = *object.actor;
  spell_out(object, news);
  record_ending(actor, news);
  const bool asked = std::exchange(actor.leaving, false);
  const bool moved = std::exchange(actor.moving, false) && news.how == ending::retired;
  const bool was_idle = actor.phase == actor_phase::serving && !object.task && !news.in_call;
  const bool bad_checkpoint =
      news.how == ending::unrestorable ||
      (is_restoring(object) && news.how == ending::crashed && news.verdict == blame::culprit);
  actor.phase = actor_phase::down;
  unplace_actor(actor);
  auto* call = take_back_calls(actor, news);
  // Now, as the news comes just ahead of the release of all that the actor held.
  if (!actor.log.empty() && !actor.death && !actor.fate)
    pin_log(actor, actor.log.restart_point().value_or(actor.log.oldest()));
  if (object.task)
    retire_task(object, std::make_shared<value>(), false);
  const bool fell_back = bad_checkpoint && fall_back(actor, news.cause);
  const bool errand = actor.replay.errand;
  if (errand && !fell_back)
    errand_ended(actor, news, asked);
  actor.replay.errand = false;
  const bool astray = std::exchange(actor.progress.astray, false);

  if (actor.death)
    return restart_actor(object);
  if (actor.fate) {
    if (astray)
      warn_sparingly(headline(failure_in(*actor.fate)));
    return end_actor(object, actor.fate, astray ? exit_kind::failed : exit_kind::obeyed);
  }
  if (!errand && end_if_final(object, news, call))
    return;
  if (moved && actor.log.empty() && !actor.halting) {
    lose_state(actor, news, nullptr);
    return report_exit(actor, exit_kind::failed, news.cause, true);
  }
  // What the home has brought about itself is no business of a supervisor's.
  if (errand || (news.how == ending::retired && !actor.halting) ||
      (fell_back && news.how == ending::unrestorable))
    return actor.halting ? report_exit(actor, exit_kind::obeyed, news.cause, false)
                         : restart_actor(object);
  if (news.how == ending::failed || news.how == ending::unrestorable ||
      news.how == ending::hindered)
    warn_sparingly(headline(news.cause));
  report_exit(actor,
              actor.log.empty() ? lose_state(actor, news, call)
                                : judge(object, news, call, was_idle),
              news.cause, news.how == ending::node_lost);
}

bool tracker::end_if_final(object_record& object, const actor_ended& news,
                           const object_record* call) {
  const auto& plan = object.actor->plan();
  const bool willing = news.how == ending::stopped ||
                       (news.how == ending::exited && plan.restarts != restart::permanent) ||
                       (call != nullptr && call->task->spec.kind == task_kind::stop);
  if (!willing && news.how != ending::unable && plan.state != recover::none)
    return false;
  const bool excused = news.how == ending::node_lost;
  if (news.how == ending::crashed || excused || (news.how == ending::unable && object.contents))
    warn_sparingly(headline(news.cause));
  end_actor(object, failed_value(news.cause), willing ? exit_kind::obeyed : exit_kind::failed,
            excused);
  return true;
}

exit_kind tracker::lose_state(actor_record& actor, const actor_ended& news, object_record* call) {
  if (call != nullptr && call->task->spec.kind != task_kind::stop) {
    settle(*call,
           cut_short(*call->task, news, "; its actor does not keep its state (recover::fresh)"));
    actor.progressed = true;
  }
  const bool had_state = std::exchange(actor.constructed, false);
  if (had_state || news.how == ending::crashed)
    warn_sparingly(headline(news.cause) +
                   (had_state ? ", and has lost its state (recover::fresh)" : ""));
  return news.how == ending::retired                   ? exit_kind::obeyed
         : news.how == ending::exited                  ? exit_kind::returned
         : !had_state && news.how == ending::node_lost ? exit_kind::interrupted
                                                       : exit_kind::failed;
}

exit_kind tracker::judge(object_record& object, const actor_ended& news, object_record* call,
                         bool was_idle) {
  auto& actor = *object.actor;
  // No replay will take the steps since the last call, so what they have put needs a safe copy.
  const auto skip_steps = [&] {
    for (const auto id : actor.log.newest().products) {
      auto* product = find_product(id);
      if (product != nullptr && product->maker == no_function && product->step > actor.next_step &&
          !product->rebuilding()) {
        product->lineage->actor = {};
        if (!product->lost())
          secure(*product);
      }
    }
    actor.next_step = actor.progress.high;
  };
  switch (news.how) {
  case ending::retired:
    return exit_kind::obeyed;
  case ending::exited:
    return exit_kind::returned;
  case ending::node_lost:
    actor.progressed = actor.progressed || actor.admitted.empty();
    return exit_kind::interrupted;
  case ending::crashed:
    break;
  default:
    if (news.how == ending::failed && !actor.constructed) {
      // A constructor that threw starts over, or it would be told the same things and throw again.
      skip_steps();
      actor.log.newest().first_step = actor.next_step;
      actor.log.newest().steps = nullptr;
    }
    return exit_kind::failed;
  }
  const bool accused = news.verdict != blame::bystander;
  if (news.in_save && news.verdict == blame::culprit) {
    actor.unsaveable = true;
    warn_sparingly(headline(news.cause) +
                   "; it will not be saved again, and its log of calls is kept instead");
    return exit_kind::failed;
  }
  const bool poison = accused && call != nullptr && news.in_call &&
                      ++call->task->more().retries_used >= crashes_of_a_poison_call;
  actor.setbacks += accused || news.in_call ? 1 : 0;
  const bool guilty = poison || news.verdict == blame::culprit ||
                      (actor.suspect && !was_idle && actor.setbacks > most_coincidences);
  actor.suspect = actor.suspect || accused || actor.setbacks >= most_coincidences;
  if (guilty || accused)
    warn_sparingly(headline(news.cause) +
                   (call != nullptr && news.in_call ? ", in " + subject_of(call->task->spec) : ""));
  if (poison) {
    // Only the first call in line can have taken steps that the home knows of.
    if (actor.admitted.front() == call->id) {
      skip_steps();
      write_off(actor, actor.next_step, news.cause);
    }
    settle(*call, cut_short(*call->task, news,
                            ", for the second time; its actor carries on without this call"));
    actor.setbacks = 0;
  }
  actor.progressed = actor.progressed || poison || (!guilty && was_idle && actor.admitted.empty());
  return guilty ? exit_kind::failed : exit_kind::interrupted;
}

} // namespace troupe::lineage
