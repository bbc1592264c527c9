// A durable actor's way from its rows into a host.
#include "durable/owned_actor.hpp"

#include "observe/log.hpp"

namespace troupe::durable {

using namespace protocol;

bool owned_actor::awaits_save() const {
  constexpr int most_attempts = 2;
  return logged_calls() > 0 && !more_->problem && shard_.group.trial == probation::none &&
         (more_->save_attempts < most_attempts || stay_ != stay_id{});
}

bool owned_actor::wants_host() const {
  if (shard_.is_leaving)
    return awaits_save() || std::ranges::any_of(calls_, &queued_call::is_awaited);
  const bool has_failed = more_ && more_->problem;
  if (shard_.group.trial != probation::none)
    return !has_failed;
  return !calls_.empty() || schedule_.for_host <= shard_.group.node.wall + lead ||
         (!is_entity() && !schedule_.end && !has_failed);
}

void owned_actor::loaded(std::span<rows> found) {
  is_loading_ = false;
  for (const auto& each : found)
    if (!each.empty() && each.front().key.empty())
      return found_damage(each.front().value);
  if (!std::exchange(is_known_, true))
    take_stock(found[0], found[1]);
  if (stay_ == stay_id{} && shard_.group.host.link() && wants_host() &&
      (!more_ || (more_->removals.empty() && shard_.group.node.now >= more_->next_try)) &&
      restart_without_state())
    begin_stay(found);
}

void owned_actor::found_damage(const std::string& problem) {
  const auto cause = death_by("cannot be loaded: " + problem);
  if (!is_known_ && more_ && !more_->removals.empty()) {
    auto& next = shard_.next();
    for (const auto kind : {row_kind::state, row_kind::part, row_kind::element})
      next.changes.push_back({key_of(kind), std::nullopt, true});
    --shard_.count;
    for (auto& done : std::exchange(more_->removals, {}))
      next.actions.emplace_back(std::bind(std::move(done), true));
    more_->next_try = {};
    return;
  }
  fail(cause, false);
  shard_.group.usage.problem = headline(cause);
  fail_calls(cause, false);
}

void owned_actor::take_stock(const rows& state, const rows& parts) {
  auto& usage = shard_.group.usage;
  if (!state.empty()) {
    state_digest_ = digest_of(state.front().value);
    usage.state_bytes = state.front().value.size();
  }
  decltype(calls_) stored;
  // They may have been sent again before this, and even have been given up since.
  id_set duplicates;
  const auto readmit = [&](const ticket& asked) {
    shard_.receipts.readmit(asked);
    duplicates.insert(asked.id);
  };
  last_position_ = 0;
  for (const auto& [key, value] : parts) {
    const auto own = actor_in(key).second;
    if (const auto kind = owner_part{own.at(0)}; kind == owner_part::call) {
      auto call = codec::decode<stored_call>(value);
      last_position_ = number_in_key(own, 1);
      if (call.digest != 0) {
        more().logged.push_back(last_position_);
        continue;
      }
      readmit(call.asked);
      stored.push_back({.id = call.asked.id,
                        .call = std::move(call.call),
                        .position = last_position_,
                        .kind = call.kind,
                        .is_patient = call.is_patient,
                        .again = true,
                        .is_stored = true,
                        .is_beginning = call.has_begun,
                        .has_begun = call.has_begun});
    } else if (kind == owner_part::channel) {
      channels().load(number_in_key(own, 1), codec::decode<stored_channel>(value));
    } else if (kind == owner_part::reply) {
      const auto asked = codec::decode<stored_reply>(value).asked;
      readmit(asked);
      more().replies.insert(asked.id);
    } else if (kind == owner_part::schedule) {
      auto [for_host, indexed, end] = codec::decode<stored_schedule>(value);
      schedule_ = {for_host, indexed, end ? std::make_unique<failure>(*end) : nullptr};
    }
  }
  usage.unfinished_calls -= calls_.size();
  stored_calls_ = stored.size();
  for (auto& each : std::exchange(calls_, std::move(stored))) {
    if (duplicates.contains(each.id)) {
      shard_.unstored_calls -= each.must_store ? 1 : 0;
      continue;
    }
    each.position = ++last_position_;
    if (auto& added = calls_.emplace_back(std::move(each)); added.must_store)
      store_call(added);
  }
  usage.unfinished_calls += calls_.size();
  if (schedule_.end)
    shard_.announce_end(*schedule_.end);
}

bool owned_actor::restart_without_state() {
  if (plan().state == recover::state || state_digest_ == 0)
    return true;
  const auto& because = shard_.group.because;
  if (plan().state == recover::none) {
    delete_state();
    end(death_by("died " + because + ", as it does not recover"));
    return false;
  }
  const auto loss = death_by("lost its state " + because + " (recover::fresh)");
  if (!more_ || !more_->problem)
    observe::log(level::warn, "detached {}", headline(loss));
  if (!calls_.empty() && calls_.front().has_begun && calls_.front().kind != task_kind::stop)
    finish_call(0, {.result = failed_value(loss)});
  return true;
}

void owned_actor::begin_stay(std::span<rows> found) {
  auto& group = shard_.group;
  adopt order{
      .stay = stay_ = stay_id{++group.node.last_stay},
      .group = group.id,
      .key = key_,
      .row_prefix = key_of(row_kind::part),
      .next_call = !calls_.empty() && calls_.front().is_stored ? calls_.front().id : task_id{},
      .starts = !is_entity() && !schedule_.end,
      .constructed_before = state_digest_ != 0,
      .saves_first = group.trial != probation::none || (shard_.is_leaving && awaits_save())};
  if (state_digest_ != 0 && plan().state == recover::state) {
    auto [checkpoint, named] = codec::decode<stored_state>(found[0].at(0).value);
    order.checkpoint = std::make_shared<value>(
        value{.bytes = std::move(checkpoint), .contains = std::move(named)});
  }
  for (auto& [key, bytes] : found[1]) {
    const auto own = actor_in(key).second;
    if (const auto kind = owner_part{own.at(0)}; kind == owner_part::call) {
      if (auto call = codec::decode<stored_call>(bytes); call.digest != 0)
        order.calls.push_back(
            {std::move(call.call), group.trial == probation::lenient ? any_result : call.digest});
    } else if (kind == owner_part::reply) {
      const auto [asked, promise] = codec::decode<stored_reply>(bytes);
      order.replies.push_back({asked.id, promise});
    } else if (kind != owner_part::channel && kind != owner_part::schedule) {
      order.parts.push_back({std::string(own), std::move(bytes)});
    }
  }
  // Otherwise its host will say.
  if (order.parts.empty() && std::exchange(schedule_.for_host, never) != never)
    has_schedule_changed_ = true;
  if (more_) {
    more_->save_attempts += shard_.is_leaving ? 1 : 0;
    more_->problem.reset();
  }
  if (!is_entity())
    group.usage.problem.clear();
  group.stays[stay_] = this;
  group.host.tell(order);
}

} // namespace troupe::durable
