// What a durable actor's host reports, on its way into rows.
#include "durable/owned_actor.hpp"

#include "observe/log.hpp"

namespace troupe::durable {

using namespace protocol;

void owned_actor::on(progress&& record) {
  auto& group = shard_.group;
  const bool has_passed = more_ && !more_->on_probation.empty();
  if (group.trial == probation::none ||
      (!has_passed && !record.serving && record.then == sequel::none))
    return store(record);
  if (record.then != sequel::none && !has_passed) {
    if (logged_calls() > 0 && group.trial == probation::strict)
      record.cause.text += ". With --replay, its calls may give other results";
    return fail(record.cause, false);
  }
  if (!has_passed)
    group.node.to_registry.add(probation_ended{group.id, {}});
  more().on_probation.push_back(std::move(record));
}

void owned_actor::end_probation() {
  for (auto& each : std::exchange(more().on_probation, {}))
    if (each.stay == stay_)
      store(each);
}

void owned_actor::store(progress& record) {
  auto& group = shard_.group;
  auto& next = shard_.next();
  // It may be an unfinished call that ends its hosts.
  if (!record.results.empty() || calls_.empty())
    group.host.note_progress();
  const bool was_serving = is_serving_;
  group.usage.serving = is_serving_ = is_serving_ || record.serving;
  if (record.checkpoint) {
    store_state(*record.checkpoint);
    group.usage.problem.clear();
  } else if (record.serving && plan().state != recover::state && state_digest_ == 0) {
    store_state({});
  }
  for (const auto& each : record.results) {
    const auto found = std::ranges::find(calls_, each.request, &queued_call::id);
    if (found != calls_.end())
      finish_call(static_cast<std::size_t>(found - calls_.begin()), each);
  }
  if (!calls_.empty() && calls_.front().id == record.started && !calls_.front().is_stored)
    store_call(calls_.front());
  for (auto& each : record.replies) {
    if (more().replies.erase(each.id) == 0)
      continue;
    next.erase(part_key(durable::key_of(owner_part::reply, each.id)));
    shard_.receipts.finish(each.id, std::move(each.result), next);
  }
  for (auto& each : record.parts)
    next.changes.push_back({part_key(each.key), std::move(each.value), each.is_prefix});
  for (const auto& each : record.sent)
    channels().write(each, next);
  // A call that has started may have a channel that no state has yet.
  if (record.checkpoint && record.started == task_id{} &&
      ((more_ && more_->channels) ||
       std::ranges::any_of(record.checkpoint->contains, is_channel_key)))
    channels().set_held(record.checkpoint->contains);
  has_schedule_changed_ |= std::exchange(schedule_.for_host, record.wake) != record.wake;
  has_tasks_ = record.has_tasks;
  if (record.wants_ack)
    next.actions.emplace_back([&group, stay = stay_] {
      if (group.stays.contains(stay) && group.host.link())
        group.host.tell(progress_stored{stay});
    });
  switch (record.then) {
  case sequel::none:
    return;
  case sequel::rewind:
  case sequel::paused:
    return end_stay();
  case sequel::failed:
    return fail(record.cause, was_serving && record.cause.kind == failure_kind::actor_died);
  case sequel::exited:
    if (delivered_ > 0 && calls_.front().kind == task_kind::stop)
      finish_call(0, {.result = carried_value()});
    set_delivered(0);
    erase_state();
    return is_entity() ? group.host.tell(revive{stay_}) : end(record.cause);
  }
}

void owned_actor::store_state(const value& checkpoint) {
  std::vector<object_id> named;
  std::ranges::copy_if(checkpoint.contains, std::back_inserter(named),
                       [](object_id id) { return !is_durable(id) || is_channel_key(id); });
  std::string bytes;
  codec::append(bytes, checkpoint.bytes, named);
  shard_.group.usage.state_bytes = checkpoint.bytes.size();
  write_state(std::move(bytes));
}

void owned_actor::write_state(std::optional<std::string> bytes) {
  auto& next = shard_.next();
  if (more_)
    for (const auto position : std::exchange(more_->logged, {}))
      next.erase(part_key(durable::key_of(owner_part::call, position)));
  const auto digest = bytes ? digest_of(*bytes) : 0;
  const auto before = std::exchange(state_digest_, digest);
  if (digest == before)
    return;
  shard_.count = shard_.count - (before != 0 ? 1 : 0) + (digest != 0 ? 1 : 0);
  if (state_write_.first == shard_.round)
    return void(next.changes[state_write_.second].value = std::move(bytes));
  state_write_ = {shard_.round, next.changes.size()};
  next.changes.push_back({key_of(row_kind::state), std::move(bytes)});
}

void owned_actor::erase_state() {
  write_state(std::nullopt);
  if (more_ && more_->channels)
    more_->channels->set_held({});
}

void owned_actor::delete_state() {
  end_stay();
  if (!calls_.empty() && calls_.front().is_stored && calls_.front().again && is_entity())
    finish_call(0, {.result = failed_value(death_by("has been deleted"))});
  // A host is to cancel its timers, break its promises, and send the rest.
  if (state_digest_ != 0 && plan().state == recover::state &&
      (is_entity() || schedule_.for_host != never || (more_ && !more_->replies.empty()))) {
    schedule_.for_host = 0;
    has_schedule_changed_ = true;
  }
  erase_state();
}

void owned_actor::end(const failure& cause) {
  observe::log(level::info, "detached {}", headline(cause));
  schedule_.end = std::make_unique<failure>(cause);
  has_schedule_changed_ = true;
  shard_.announce_end(cause);
}

void owned_actor::store_the_rest() {
  if (!is_known_)
    return;
  if (more_ && more_->channels)
    more_->channels->store(shard_.next());
  store_schedule();
}

void owned_actor::store_schedule() {
  auto due = stored_calls_ > 0 ? 0 : schedule_.for_host;
  if (more_ && more_->channels)
    due = std::min(due, more_->channels->next_expiry());
  const auto before = std::exchange(schedule_.indexed, due);
  if (!std::exchange(has_schedule_changed_, false) && due == before)
    return;
  auto& next = shard_.next();
  const auto index_key = [this](wall_time when) {
    auto key = durable::key_of(row_kind::wake, shard_.group.id, shard_.index);
    append_to_key(key, static_cast<std::uint64_t>(when));
    return key + key_;
  };
  if (before != never && due != before)
    next.erase(index_key(before));
  if (due != never && due != before)
    next.changes.push_back({index_key(due), ""});
  const auto key = part_key(durable::key_of(owner_part::schedule));
  if (due == never && !schedule_.end)
    return next.erase(key);
  next.put(key, stored_schedule{schedule_.for_host, due,
                                schedule_.end ? std::optional(*schedule_.end) : std::nullopt});
}

} // namespace troupe::durable
