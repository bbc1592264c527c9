// A durable actor's calls, at its owner.
#include "durable/owned_actor.hpp"

#include "observe/log.hpp"
#include "protocol/portable.hpp"

namespace troupe::durable {

using namespace protocol;

namespace {

/// Between the tries of an actor that has failed, and has work that must not be lost.
constexpr std::chrono::seconds pause_after_failure{5};

} // namespace

owned_actor::~owned_actor() {
  end_stay();
  shard_.group.usage.unfinished_calls -= calls_.size();
}

std::string owned_actor::key_of(row_kind kind) const {
  return durable::key_of(kind, shard_.group.id, shard_.index, key_);
}

channel_table& owned_actor::channels() {
  auto& table = more().channels;
  return table
             ? *table
             : table.emplace(shard_.group.node, key_of(row_kind::part), key_of(row_kind::element));
}

failure owned_actor::death_by(std::string text) const {
  return death_of(shard_.group.origin, std::move(text), key_);
}

bool owned_actor::can_be_dropped() const {
  const bool has_reads = more_ && more_->channels && more_->channels->has_reads();
  return is_entity() && is_known_ && !is_loading_ && calls_.empty() && !has_reads &&
         schedule_.indexed > shard_.group.node.wall + 2 * lead;
}

bool owned_actor::is_emptied() const {
  return schedule_.end && !has_work_left() &&
         !(more_ && more_->channels && more_->channels->has_channels());
}

bool owned_actor::has_work_left() const {
  return !calls_.empty() || schedule_.for_host != never || (more_ && !more_->replies.empty());
}

void owned_actor::enqueue(request&& record) {
  calls_.push_back({record.asked.id, std::move(record.call), ++last_position_, record.kind,
                    record.is_patient, record.again,
                    !record.asked.backing.empty() && !record.is_patient, record.own_timer});
  ++shard_.group.usage.unfinished_calls;
  if (!more_ || !more_->problem || record.is_patient)
    return;
  if (record.kind == task_kind::stop)
    return fail(death_by("has been stopped"), false);
  more_->next_try = {};
}

void owned_actor::add_read(const request& record) {
  channels().add_read(record.asked, codec::decode<channel_read>(record.call));
}

void owned_actor::drop_read(task_id id) { channels().drop_read(id); }

void owned_actor::hand_over(object_id job) {
  for (auto& each : calls_) {
    if (const auto asked = shard_.receipts.ticket_of(each.id);
        asked.job != job || !asked.backing.empty() || each.is_stored || each.must_store)
      continue;
    each.is_patient = each.must_store = true;
    ++shard_.unstored_calls;
    if (is_known_)
      store_call(each);
  }
}

void owned_actor::remove(std::function<void(bool)> done) {
  more().removals.push_back(std::move(done));
}

void owned_actor::advance() {
  auto& group = shard_.group;
  unlink();
  if (is_loading_)
    return store_the_rest();
  if (!is_known_ && more_ && more_->removals.empty() && group.node.now < more_->next_try)
    return shard_.look_again(*this);
  if (is_known_ && more_ && !more_->removals.empty()) {
    for (auto& done : std::exchange(more_->removals, {}))
      shard_.next().actions.emplace_back(std::bind(std::move(done), state_digest_ != 0));
    delete_state();
  }
  if (schedule_.end)
    fail_calls(*schedule_.end, true);
  if (schedule_.end && !has_work_left()) {
    end_stay();
    group.host.stop();
  }
  // Its next owner will load it.
  if (!is_known_ && is_entity() && shard_.is_leaving && shard_.unstored_calls == 0 && !wants_host())
    return;
  const bool is_due = is_known_ && stay_ == stay_id{} && wants_host();
  const bool must_wait = is_due && more_ && group.node.now < more_->next_try;
  if (is_due && !must_wait)
    group.host.start();
  if (!is_known_ || (is_due && !must_wait && group.host.link())) {
    is_loading_ = true;
    store_the_rest();
    return shard_.load(*this);
  }
  if (stay_ != stay_id{})
    deliver();
  store_the_rest();
  if (more_ && more_->channels)
    more_->channels->serve(shard_.next(), !calls_.empty());
  // It is not in the shard's index of those that are to be loaded.
  const auto next_look =
      group.node.wall + std::chrono::nanoseconds(2 * limits::idle_entity).count();
  if (must_wait ||
      (schedule_.indexed < next_look && (!is_entity() || (stay_ == stay_id{} && !is_due))) ||
      (schedule_.end && schedule_.indexed != never))
    shard_.look_again(*this);
  if (is_entity() && calls_.empty()) {
    idle_since_ = group.node.now;
    group.idle.push_back(*this);
  }
}

void owned_actor::set_delivered(std::size_t count) {
  auto& busy = shard_.group.busy;
  busy = busy - (delivered_ > 0 ? 1 : 0) + (count > 0 ? 1 : 0);
  delivered_ = count;
}

void owned_actor::deliver() {
  auto& host = shard_.group.host;
  auto end = shard_.group.trial == probation::none ? calls_.size() : 0;
  while (shard_.is_leaving && end > delivered_ && !calls_[end - 1].is_awaited)
    --end;
  if (more_ && more_->is_pausing)
    return;
  // One that loses its state with its host must lose no call but the running one, and know which.
  if (plan().state != recover::state && end > 0) {
    auto& first = calls_.front();
    if (!std::exchange(first.is_beginning, true)) {
      store_call(first);
      shard_.next().actions.emplace_back([this, id = first.id] {
        if (!calls_.empty() && calls_.front().id == id)
          calls_.front().has_begun = true;
        advance();
      });
    }
    end = first.has_begun ? 1 : 0;
  }
  for (auto at = delivered_; at < end; ++at) {
    auto& each = calls_[at];
    shard_.group.node.to_trackers[host.link().value()].add_fields<delivered>(
        stay_, each.id, each.call, each.again && plan().state == recover::state, each.own_timer);
    each.again = true;
  }
  set_delivered(std::max(delivered_, end));
  if (shard_.is_leaving && delivered_ == 0 && is_serving_ && awaits_save()) {
    more_->is_pausing = true;
    ++more_->save_attempts;
    host.tell(pause_actor{stay_});
  }
}

void owned_actor::store_call(queued_call& call, std::uint64_t digest) {
  shard_.next().put(part_key(durable::key_of(owner_part::call, call.position)),
                    stored_call{shard_.receipts.ticket_of(call.id), call.kind, call.call,
                                call.is_patient, call.is_beginning, digest});
  stored_calls_ += std::exchange(call.is_stored, true) ? 0 : 1;
  shard_.unstored_calls -= std::exchange(call.must_store, false) ? 1 : 0;
}

void owned_actor::finish_call(std::size_t at, const call_result& outcome) {
  auto& call = calls_[at];
  auto& next = shard_.next();
  if (outcome.result) {
    shard_.receipts.finish(call.id, outcome.result, next);
  } else {
    next.put(part_key(durable::key_of(owner_part::reply, call.id)),
             stored_reply{shard_.receipts.ticket_of(call.id), outcome.promise});
    more().replies.insert(call.id);
  }
  if (outcome.digest != 0) {
    store_call(call, outcome.digest);
    more().logged.push_back(call.position);
  } else if (call.is_stored) {
    next.erase(part_key(durable::key_of(owner_part::call, call.position)));
  }
  shard_.unstored_calls -= call.must_store ? 1 : 0;
  stored_calls_ -= call.is_stored ? 1 : 0;
  set_delivered(delivered_ - (at < delivered_ ? 1 : 0));
  if (at == 0)
    calls_.pop_front();
  else
    calls_.erase(calls_.begin() + static_cast<std::ptrdiff_t>(at));
  if (calls_.empty())
    calls_.shrink_to_fit();
  --shard_.group.usage.unfinished_calls;
  ++shard_.group.usage.finished_calls;
}

void owned_actor::fail_calls(const failure& cause, bool even_patient) {
  const auto death = calls_.empty() ? nullptr : failed_value(cause);
  for (std::size_t at = 0; at < calls_.size();)
    if (calls_[at].is_patient && !even_patient)
      ++at;
    else
      finish_call(at, {.result = calls_[at].kind == task_kind::stop ? carried_value() : death});
}

void owned_actor::on(blocked_call&& record) {
  constexpr std::size_t most_listed = 1024;
  for (const auto& each : std::span(calls_.data(), std::min(calls_.size(), most_listed)))
    record.queued.push_back(
        {each.id,
         subject_of(each.kind, no_function, codec::decode<portable_call>(each.call).code.shown)});
  shard_.group.node.to_registry.add(record);
}

void owned_actor::end_stay() {
  if (stay_ == stay_id{})
    return;
  auto& group = shard_.group;
  if (group.host.link())
    group.host.tell(unload{stay_});
  group.stays.erase(std::exchange(stay_, {}));
  set_delivered(0);
  is_serving_ = has_tasks_ = group.usage.serving = false;
  if (more_) {
    more_->is_pausing = false;
    more_->on_probation.clear();
  }
}

void owned_actor::fail(const failure& cause, bool is_own_doing) {
  auto& group = shard_.group;
  end_stay();
  if (!is_entity())
    group.host.stop();
  more().problem = cause;
  more_->next_try = group.node.now + pause_after_failure;
  if (group.trial != probation::none)
    return group.node.to_registry.add(probation_ended{group.id, headline(cause)});
  if (!is_known_)
    return;
  const auto stop = std::ranges::find(calls_, task_kind::stop, &queued_call::kind);
  if (stop != calls_.end() && is_entity()) {
    const auto death = failed_value(cause);
    for (auto left = stop - calls_.begin(); left > 0; --left)
      finish_call(0, {.result = death});
    finish_call(0, {.result = carried_value()});
    return delete_state();
  }
  if (schedule_.end) {
    observe::log(level::warn, "what a detached actor has left to send is dropped: {}",
                 headline(cause));
    schedule_.for_host = never;
    more_->replies.clear();
    return;
  }
  // What it has stored outlasts any failure, as the cause may pass or be mended.
  if (!is_entity() &&
      (stop != calls_.end() || state_digest_ == 0 || plan().state == recover::none ||
       (is_own_doing && plan().restarts == restart::temporary))) {
    delete_state();
    return end(cause);
  }
  if (std::exchange(group.usage.problem, headline(cause)) != headline(cause))
    observe::log(level::warn, "durable {}; its state is kept, and its next call starts it again",
                 headline(cause));
  fail_calls(cause, false);
}

} // namespace troupe::durable
