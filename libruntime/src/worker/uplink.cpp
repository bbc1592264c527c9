#include "worker/uplink.hpp"

#include <troupe/errors.hpp>

#include "protocol/errors.hpp"

namespace troupe::worker {

using namespace protocol;

client_lock::client_lock(uplink& owner) : owner_(owner), lock_(owner.mutex_, std::defer_lock) {
  if (owner.is_forked())
    throw error("a forked child cannot use its parent's job");
  lock();
}

void client_lock::lock() {
  // It is mostly held for less time than it takes to sleep.
  constexpr int tries = 64;
  for (int each = 0; each < tries; ++each, relax_core())
    if (lock_.try_lock())
      return;
  ++owner_.contenders_;
  lock_.lock();
  --owner_.contenders_;
}

void client_lock::unlock() {
  if (lock_.owns_lock())
    lock_.unlock();
  for (void* each : sleepers_)
    waiter::wake(each);
  sleepers_.clear();
  for (const auto& each : actions_)
    each();
  actions_.clear();
  const auto& link = owner_.settings_;
  const bool here = std::exchange(flush_here_, false) && link.flush_here;
  if (!std::exchange(post_flush_, false))
    return;
  const no_context aside;
  (here ? link.flush_here : link.post_flush)();
}

void uplink::require_open() const {
  if (closed_)
    raise({.kind = failure_kind::cancelled, .text = why_closed_});
}

bool uplink::close(client_lock& held, std::string why) {
  if (std::exchange(closed_, true))
    return false;
  why_closed_ = std::move(why);
  for (auto* each : sleepers_)
    held.wake(*each);
  return true;
}

void uplink::flush(client_lock& held, flush_priority when) {
  constexpr std::size_t worth_sending = 32 * limits::kib;
  if (out_.has_full_piece())
    end_commit(held);
  if (sent_ + out_.size() > confirmed_ + settings_.unconfirmed_bytes)
    far_ahead_.store(true, std::memory_order_relaxed);
  if (when == flush_priority::soon && commits_regularly)
    when = flush_priority::none;
  if (closed_ || (when == flush_priority::none && out_.size() < worth_sending))
    return;
  flush_due_ = true;
  held.flush_here_ = held.flush_here_ || when == flush_priority::here;
  if (!flush_posted_ && (when >= flush_priority::now || !awaiting_ack_))
    flush_posted_ = held.post_flush_ = true;
}

void uplink::acknowledged(client_lock& held) {
  awaiting_ack_ = false;
  if (flush_due_)
    flush(held, flush_priority::paced);
}

outbox<from_client> uplink::collect(client_lock& held, std::optional<worker_status> status) {
  end_commit(held);
  flush_due_ = flush_posted_ = false;
  if (status) {
    status->wants_ack = !awaiting_ack_ && status->running > 0;
    awaiting_ack_ = awaiting_ack_ || status->wants_ack;
    const auto before = out_.size();
    out_.add(*status);
    status_bytes_ += out_.size() - before;
  }
  sent_ += out_.size();
  return std::exchange(out_, {});
}

void uplink::await_tracker() {
  client_lock held(*this);
  const auto asked_at = sent_ + out_.size();
  ask(held, q::echo{});
  confirmed_ = std::max(confirmed_, asked_at);
  far_ahead_ = false;
}

std::string uplink::await_answer(client_lock& held, std::uint64_t token) {
  open_question asked;
  questions_[token] = &asked;
  sleep(held, asked.asker, instant::max(), false);
  questions_.erase(token);
  require_open();
  return std::move(asked.answer).value();
}

void uplink::answered(client_lock& held, answer&& record) {
  if (const auto asked = questions_.find(record.token); asked != questions_.end()) {
    asked->second->answer = std::move(record.payload);
    held.wake(asked->second->asker);
  } else if (const auto handler = handlers_.extract(record.token)) {
    handler.mapped()(held, record.payload);
  }
}

bool uplink::sleep(client_lock& held, waiter& sleeper, instant deadline, bool cancellable) {
  context* const running = cancellable ? current_context : nullptr;
  if (closed_ || sleeper.marked() || (running != nullptr && running->cancelled))
    return true;
  if (running != nullptr)
    running->waiting = &sleeper;
  sleepers_.insert(&sleeper);
  // A piece of the network's work can be long, and must not make a short timeout late.
  const bool helps = deadline - steady_clock::now() > std::chrono::milliseconds(300);
  held.flush_here_ = held.flush_here_ && helps;
  held.unlock();
  const poller idly;
  for (const no_context aside; !sleeper.marked() && steady_clock::now() < deadline;)
    sleeper.sleep_until(deadline, helps ? settings_.poll : idly);
  held.lock();
  sleepers_.erase(&sleeper);
  if (running != nullptr)
    running->waiting = nullptr;
  return sleeper.marked();
}

} // namespace troupe::worker
