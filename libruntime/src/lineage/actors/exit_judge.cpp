#include "lineage/actors/exit_judge.hpp"

namespace troupe::lineage {

using namespace protocol;
using history::mark_kind;

namespace {

constexpr int crashes_of_a_poison_call = 2;

bool is_crash(ending how) { return how == ending::crashed || how == ending::node_lost; }

/// What a call gives for having been under way when its actor went down.
value_ptr interruption_of(const task_record& call, const actor_ended& news,
                          const std::string& sequel) {
  const auto kind = is_crash(news.how) ? failure_kind::worker_crashed : failure_kind::actor_died;
  return failed_value(caused_by(news.cause, failure_of(call.spec, kind, news.cause.text + sequel)));
}

} // namespace

bool exit_judge::is_restoring(const object_record& object) {
  auto& actor = *object.actor;
  return object.task && !actor.log.empty() && actor.log[actor.replay.from].checkpoint;
}

void exit_judge::complete(object_record& object, actor_ended& news) {
  auto& actor = *object.actor;
  if (news.how == ending::retired)
    news.cause = {failure_kind::actor_died,
                  actor.moving() ? "has left a draining node" : "was stopped by its supervisor"};
  if (std::exchange(actor.exiting, false) && news.how != ending::exited) {
    job_.warn_sparingly(headline(actor.named_in(news.cause)) + ", in its destructor");
    news = {object.id, ending::exited, {failure_kind::actor_died, "has exited, by exit_actor()"}};
  }
  news.cause = actor.named_in(std::move(news.cause));
  if (news.how == ending::crashed && news.in_call)
    news.cause.text += news.in_save           ? ", while it was being saved"
                       : is_restoring(object) ? ", while it was being restored"
                       : object.task && news.last_call == object.id ? ", in its constructor"
                       : actor.phase() == actor_phase::replaying    ? ", in the replay of its calls"
                                                                    : "";
  if (auto* shown = job_.history.listed(object.id); shown != nullptr && !actor.death())
    shown->state = history::member_state::restarting;
  if (news.how != ending::stopped && news.how != ending::exited && news.how != ending::retired)
    job_.history.note(is_crash(news.how) ? mark_kind::crash : mark_kind::failure, object.id,
                      news.cause.node, headline(news.cause), news.cause.stack);
}

exit_kind exit_judge::judge(actor_record& actor, const actor_ended& news, object_record* call,
                            bool was_idle) {
  if (news.how == ending::failed || news.how == ending::unrestorable ||
      news.how == ending::hindered)
    job_.warn_sparingly(headline(news.cause));
  if (actor.log.empty())
    return lose_state(actor, news, call);
  switch (news.how) {
  case ending::retired:
    return exit_kind::obeyed;
  case ending::exited:
    return exit_kind::returned;
  case ending::node_lost:
    actor.progressed = actor.progressed || actor.admitted.empty();
    return exit_kind::interrupted;
  case ending::crashed:
    return judge_crash(actor, news, call, was_idle);
  case ending::hindered:
    return is_shortage_new(actor) ? exit_kind::interrupted : exit_kind::failed;
  default:
    // A constructor that threw starts over, or it would be told the same things and throw again.
    if (news.how == ending::failed && !actor.constructed)
      logs_.restart_constructor(actor);
    return exit_kind::failed;
  }
}

bool exit_judge::is_shortage_new(actor_record& actor) const {
  const auto now =
      static_cast<std::uint32_t>(job_.now.time_since_epoch() / std::chrono::seconds(1)) + 1;
  if (actor.hindered_since == 0)
    actor.hindered_since = now;
  return now - actor.hindered_since < limits::placement_wait.count();
}

exit_kind exit_judge::lose_state(actor_record& actor, const actor_ended& news,
                                 object_record* call) {
  if (call != nullptr) {
    calls_.end(*call, interruption_of(*call->task, news,
                                      "; its actor does not keep its state (recover::fresh)"));
    actor.progressed = true;
  }
  const bool had_state = std::exchange(actor.constructed, false);
  if (had_state || news.how == ending::crashed)
    job_.warn_sparingly(headline(news.cause) +
                        (had_state ? ", and has lost its state (recover::fresh)" : ""));
  return news.how == ending::retired                   ? exit_kind::obeyed
         : news.how == ending::exited                  ? exit_kind::returned
         : !had_state && news.how == ending::node_lost ? exit_kind::interrupted
                                                       : exit_kind::failed;
}

exit_kind exit_judge::judge_crash(actor_record& actor, const actor_ended& news, object_record* call,
                                  bool was_idle) {
  if (news.in_save && news.verdict == blame::culprit) {
    actor.unsaveable = true;
    job_.warn_sparingly(headline(news.cause) +
                        "; it will not be saved again, and its log of calls is kept instead");
    return exit_kind::failed;
  }
  const bool accused = news.verdict != blame::bystander;
  const bool in_call = call != nullptr && news.in_call;
  if (accused && news.in_call && news.last_was_direct && call == nullptr)
    actor.unheard_crash = news.last_call;
  const bool poison =
      accused && in_call && ++call->task->more().retries_used >= crashes_of_a_poison_call;
  actor.crashes += accused || news.in_call ? 1 : 0;
  const bool guilty = poison || news.verdict == blame::culprit ||
                      (actor.suspect && !was_idle && actor.crashes > most_coincidences);
  actor.suspect = actor.suspect || accused || actor.crashes >= most_coincidences;
  if (guilty || accused)
    job_.warn_sparingly(headline(news.cause) +
                        (in_call ? ", in " + subject_of(call->task->spec) : ""));
  if (poison) {
    auto cause = interruption_of(*call->task, news,
                                 ", for the second time; its actor carries on without this call");
    // Only the first call in the order can have taken steps that the tracker knows of.
    if (actor.admitted.front() == call->id) {
      logs_.skip_steps(actor);
      logs_.write_off(actor, failure_in(*cause));
    }
    calls_.end(*call, std::move(cause));
    actor.crashes = 0;
  }
  actor.progressed = actor.progressed || poison || (!guilty && was_idle && actor.admitted.empty());
  return guilty ? exit_kind::failed : exit_kind::interrupted;
}

void exit_judge::judge_replay_only(actor_record& actor, const actor_ended& news, bool was_asked) {
  const bool by_chance = news.how == ending::node_lost ||
                         (news.how == ending::crashed && news.verdict != blame::culprit &&
                          ++actor.replay_only_crashes < 2 * most_coincidences);
  actor.suspect = actor.suspect || actor.replay_only_crashes >= most_coincidences;
  if (!was_asked && !by_chance)
    logs_.write_off(actor, news.cause);
}

} // namespace troupe::lineage
