// An actor's life, in incarnations. The tracker judges how each has ended, and the actor's
// supervisor decides whether there is another.
#include <fmt/core.h>

#include "core/text.hpp"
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

} // namespace

failure tracker::about(const actor_record& actor, failure cause) {
  if (cause.function == no_function && cause.kind == failure_kind::actor_died) {
    cause.subject = task_kind::construct;
    cause.function = actor.origin.function;
    cause.name = settings_of(actor.origin).name;
  }
  return cause;
}

void tracker::create_actor(object_record& object) {
  object.actor = std::make_unique<actor_record>();
  auto& actor = *object.actor;
  actor.origin = object.task->spec;
  const auto& plan = actor.plan();
  if (plan.state == recover::state)
    open_log(actor);
  else if (plan.state == recover::fresh)
    object.task->for_each_held([&](object_id id) { pin(id); });
  if (const auto type = function_name(actor.origin.function);
      plan.by_default && unrecoverable_types_.insert(type).second)
    outside_.warn(fmt::format("actor {} cannot be serialised, so it dies with its process; give it "
                              "a serialize method, or set actor_options::recover",
                              type));
  if (!join_supervisor(object))
    return;
  if (const auto& name = settings_of(actor.origin).name; !name.empty()) {
    if (!names_.emplace(name, object.id).second) {
      end_actor(
          object,
          failed_value(failure_of(actor.origin, failure_kind::actor_died, "has a name in use")),
          exit_kind::obeyed);
      return; // `spawn` throws.
    }
    ++object.pins;
  }
  schedule(object);
}

void tracker::place_actor(object_record& object, node_index node) {
  auto& actor = *object.actor;
  actor.node = node;
  if (needs_devices(settings_of(actor.origin).needs))
    actor.reserved_on = nodes_[node].link;
  assign_constructor(node, object);
  // The first time there is nothing to replay, so calls can queue behind the constructor.
  if (actor.restarts == 0 && !actor.death) {
    actor.phase = actor_phase::serving;
    send_calls(actor);
  }
}

void tracker::unplace_actor(actor_record& actor) {
  if (const auto node = std::exchange(actor.node, std::nullopt))
    nodes_.vacate(*node, settings_of(actor.origin).needs);
}

void tracker::end_reservation(actor_record& actor) {
  if (const auto link = std::exchange(actor.reserved_on, std::nullopt))
    if (const auto node = nodes_.index_of(*link))
      nodes_[*node].out.add(unreserve{actor.origin.id});
}

bool tracker::is_awaited(const object_record& object) {
  const auto& actor = *object.actor;
  return !object.contents || actor.replay.errand || !actor.admitted.empty() || actor.last_words;
}

void tracker::constructed(object_record& object, value_ptr result) {
  auto& actor = *object.actor;
  if (!std::exchange(actor.constructed, true))
    actor.progress.reached = actor.next_step = actor.progress.high;
  if (object.contents)
    retire_task(object, result, false);
  else
    settle(object, std::move(result));
  if (actor.phase != actor_phase::starting || actor.leaving)
    return end_if_drained(object);
  if (actor.log.empty())
    serve(object);
  else
    feed_replay(object);
}

void tracker::serve(object_record& object) {
  auto& actor = *object.actor;
  actor.phase = actor_phase::serving;
  actor.progress.reached = actor.next_step;
  if (actor.next_step == actor.progress.high)
    unpin_all(actor.progress);
  to_supervisors_.add(child_started{actor.family()});
  send_calls(actor);
  note_if_unused(object);
  end_if_drained(object);
}

void tracker::leave(object_record& object, parting manner) {
  auto& actor = *object.actor;
  actor.leaving = true;
  if (!actor.node)
    return incarnation_ended(object, {object.id, ending::retired, {}});
  // The destructor of a state that is only half rebuilt must have no effect.
  const bool muted = manner == parting::muted || actor.phase != actor_phase::serving;
  nodes_[*actor.node].out.add(retire_actor{object.id, muted, muted || manner == parting::hurried});
}

void tracker::on(node_index from, exiting&& record) {
  if (auto* object = find(record.id);
      object != nullptr && object->actor && object->actor->node == from)
    object->actor->exiting = true;
}

void tracker::on(node_index from, actor_ended&& record) {
  auto* object = find(record.id);
  if (object != nullptr && object->actor && object->actor->node == from)
    incarnation_ended(*object, std::move(record));
}

void tracker::incarnation_ended(object_record& object, actor_ended news) {
  auto& actor = *object.actor;
  const auto& plan = actor.plan();
  if (news.how == ending::retired)
    news.cause = {.kind = failure_kind::actor_died, .text = "was stopped by its supervisor"};
  if (std::exchange(actor.exiting, false) && news.how != ending::exited) {
    warn_sparingly(headline(about(actor, news.cause)) + ", in its destructor");
    news = {object.id,
            ending::exited,
            {.kind = failure_kind::actor_died, .text = "has exited, by exit_actor()"}};
  }
  news.cause = about(actor, std::move(news.cause));
  const bool asked = std::exchange(actor.leaving, false);
  const bool astray = std::exchange(actor.progress.astray, false);
  const bool was_restoring =
      object.task && !actor.log.empty() && actor.log[actor.replay.from].checkpoint;
  if (news.how == ending::crashed && news.in_call)
    news.cause.text += was_restoring ? ", while it was being restored"
                       : object.task && news.last_call == object.id ? ", in its constructor"
                       : actor.phase == actor_phase::replaying      ? ", in the replay of its calls"
                                                                    : "";
  const bool was_serving =
      std::exchange(actor.phase, actor_phase::down) == actor_phase::serving && !object.task;
  unplace_actor(actor);
  auto* call = take_back_calls(actor, news);
  const bool ends = actor.fate || news.how == ending::stopped || news.how == ending::unable ||
                    (news.how == ending::exited && plan.restarts != restart::permanent) ||
                    (call != nullptr && call->task->spec.kind == task_kind::stop);
  // Now, as the news comes just ahead of the release of all that the actor held.
  if (!actor.log.empty() && !actor.death && !ends)
    pin_log(actor, actor.log.start_for(actor.log.past_newest() - 1).value_or(actor.log.oldest()));
  if (object.task)
    retire_task(object, std::make_shared<value>(), false);

  const bool bad_checkpoint =
      news.how == ending::unrestorable ||
      (was_restoring && news.how == ending::crashed && news.verdict == blame::culprit);
  const bool fell_back = bad_checkpoint && fall_back(actor, news.cause);
  const bool errand = actor.replay.errand;
  if (errand && !fell_back)
    errand_ended(actor, news, asked);
  actor.replay.errand = false;
  const bool excused = news.how == ending::node_lost;

  if (actor.death) {
    restart_actor(object);
  } else if (actor.fate) {
    if (astray)
      warn_sparingly(headline(failure_in(*actor.fate)));
    end_actor(object, actor.fate, astray ? exit_kind::failed : exit_kind::obeyed);
  } else if (!errand && (ends || plan.state == recover::none)) {
    if (news.how == ending::crashed || excused || (news.how == ending::unable && object.contents))
      warn_sparingly(headline(news.cause));
    const bool willing = news.how == ending::stopped || (ends && news.how != ending::unable);
    end_actor(object, failed_value(news.cause), willing ? exit_kind::obeyed : exit_kind::failed,
              excused);
  } else if (!actor.halting && (errand || news.how == ending::retired ||
                                (fell_back && news.how == ending::unrestorable))) {
    restart_actor(object);
  } else {
    if (!errand && (news.how == ending::failed || news.how == ending::unrestorable))
      warn_sparingly(headline(news.cause));
    const auto how = errand ? exit_kind::obeyed
                     : plan.state == recover::fresh
                         ? lose_state(actor, news, call)
                         : judge(object, news, call, was_serving && !news.in_call);
    report_exit(actor, how, news.cause, excused);
  }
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
    if (!actor.constructed) {
      // A constructor that threw starts over, or it would be told the same things and throw again.
      actor.next_step = actor.log.newest().first_step = actor.progress.high;
      actor.log.newest().steps = nullptr;
    }
    return exit_kind::failed;
  }
  const bool accused = news.verdict != blame::bystander;
  const bool poison = accused && call != nullptr && news.in_call &&
                      ++call->task->more().retries_used >= crashes_of_a_poison_call;
  actor.setbacks += was_idle && !accused ? 0 : 1;
  const bool guilty = poison || news.verdict == blame::culprit ||
                      (actor.suspect && !was_idle && actor.setbacks > most_coincidences);
  actor.suspect = actor.suspect || accused || actor.setbacks >= most_coincidences;
  if (guilty || accused)
    warn_sparingly(headline(news.cause) +
                   (call != nullptr && news.in_call ? ", in " + subject_of(call->task->spec) : ""));
  if (poison) {
    // Only the first call in line can have taken steps that the home knows of.
    if (actor.admitted.front() == call->id) {
      actor.next_step = actor.progress.high;
      write_off(actor, actor.next_step, news.cause);
    }
    settle(*call, cut_short(*call->task, news,
                            ", for the second time; its actor carries on without this call"));
    actor.setbacks = 0;
  }
  actor.progressed = actor.progressed || poison || (!guilty && was_idle && actor.admitted.empty());
  return guilty ? exit_kind::failed : exit_kind::interrupted;
}

void tracker::end_actor(object_record& object, const value_ptr& death, exit_kind how,
                        bool excused) {
  auto& actor = *object.actor;
  actor.death = death;
  actor.phase = actor_phase::gone;
  if (const auto named = names_.find(settings_of(actor.origin).name);
      named != names_.end() && named->second == object.id) {
    names_.erase(named);
    unpin(object.id);
  }
  if (actor.plan().state == recover::fresh)
    for (const auto* ids : {&actor.origin.inputs, &actor.origin.contains})
      for (const auto id : *ids)
        unpin(id);
  if (!object.contents) {
    settle(object, actor.death);
    // A supervisor has logged why, or it was asked for.
    object.unread = object.unread && how != exit_kind::obeyed;
  }
  fail_calls(object);
  report_exit(actor, how, failure_in(*actor.death), excused);
  restart_actor(object);
}

} // namespace troupe::lineage
