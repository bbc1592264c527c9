#include "lineage/actors/detached_reporter.hpp"

namespace troupe::lineage {

using namespace protocol;

void detached_reporter::begin(const adopt& record) {
  actor_ = local_id(record.actor, 0);
  news_.step = record.step;
  constructed_ = record.constructed_before;
  keeps_state_ = record.settings.plan.state == recover::state;
  unsaved_ = keeps_state_ && (!record.checkpoint || record.saves_first);
}

bool detached_reporter::needs_receipts() const {
  if (!keeps_state_)
    return false;
  // Between calls, only tasks make requests, and no later driver runs those again.
  const auto* object = job_.objects.find(*actor_);
  return object == nullptr || job_.stopped || unsaved_ || !object->actor->admitted.empty();
}

void detached_reporter::serving(const actor_record& actor) {
  newly_serving_ = true;
  news_.step = actor.next_step;
  unsaved_ = unsaved_ && !actor.log.empty();
}

void detached_reporter::send_observations() {
  for (const auto& each : std::exchange(observations_, {}))
    job_.head.out.add(each);
}

void detached_reporter::call_ended(object_record& call) {
  call.unread = false;
  const auto& actor = *job_.objects.at(*actor_).actor;
  // The head answers the calls of an actor that has ended.
  if (actor.death() || actor.pending_death)
    return;
  answer({call.id.low,
          is_failure(call.contents) ? failed_value(portable(failure_in(*call.contents)))
                                    : call.contents,
          call.digest});
  news_.step = actor.next_step;
}

void detached_reporter::save_follows() {
  flush();
  unsaved_ = true;
}

void detached_reporter::saved(const actor_record& actor, const checkpointed& record) {
  const bool was_awaited = std::exchange(unsaved_, false);
  if (record.state) {
    constructed_ = true;
    news_.checkpoint = record.state;
    std::erase_if(observations_, [&](const auto& each) { return each.step <= actor.next_step; });
    news_.step = actor.next_step;
    flush();
    // Until now, a restart of the head would have had the actor make those requests again.
    if (actor.cursor.high == actor.next_step)
      job_.head.confirm();
    return;
  }
  if (!was_awaited)
    return;
  if (!constructed_)
    return end(sequel::failed, actor.death_by("could not be saved: " + record.problem));
  const auto ran = std::ranges::find_if(news_.results, [](auto& each) { return each.digest != 0; });
  if (ran == news_.results.end())
    return;
  auto cause = portable(
      actor.death_by("could not be saved after this call, which is undone: " + record.problem));
  cause.kind = failure_kind::refused;
  *ran = {ran->position, failed_value(cause), 0};
  end(sequel::rewind, {});
}

void detached_reporter::died(const actor_record& actor) {
  if (unsaved_ && !exited_)
    news_.results.clear();
  end(exited_ ? sequel::exited : sequel::failed, failure_in(*actor.death()));
}

void detached_reporter::paused() {
  if (unsaved_)
    news_.results.clear();
  end(sequel::paused, {});
}

void detached_reporter::end(sequel then, const failure& cause) {
  news_.then = then;
  news_.cause = portable(cause);
  unsaved_ = false;
  flush();
  job_.stopped = true;
}

void detached_reporter::flush() {
  if (job_.stopped || unsaved_ ||
      (news_.results.empty() && !news_.checkpoint && news_.then == sequel::none &&
       !std::exchange(newly_serving_, false)))
    return;
  job_.head.out.add(news_);
  news_ = {.step = news_.step};
}

} // namespace troupe::lineage
