// The client's life, and its traffic with the node: when batches leave, and questions.
#include <troupe/errors.hpp>

#include "protocol/errors.hpp"
#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

struct registration {
  std::mutex mutex;
  std::shared_ptr<client> only;
};

/// Never destroyed, as a program may exit while its runtime lives.
registration& registered() {
  static auto* const one = new registration;
  return *one;
}

/// In a driver that has its workers within it, each of their threads has its own.
thread_local client* threads_own = nullptr;

} // namespace

session::session(client& owner) : owner_(owner), lock_(owner.mutex_, std::defer_lock) {
  if (owner.is_forked())
    throw error("a forked child cannot use its parent's job");
  lock();
}

void session::lock() {
  if (lock_.try_lock())
    return;
  ++owner_.contenders_;
  lock_.lock();
  --owner_.contenders_;
}

void session::unlock() {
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

std::shared_ptr<client> client::current() {
  if (threads_own != nullptr)
    return threads_own->shared_from_this();
  const std::lock_guard lock(registered().mutex);
  if (!registered().only)
    throw error("no troupe::runtime exists; make one in main first");
  return registered().only;
}

void client::make_current(std::shared_ptr<client> only) {
  const std::lock_guard lock(registered().mutex);
  registered().only = std::move(only);
}

void client::adopt_thread() { threads_own = this; }

void client::require_open() const {
  if (closed_)
    raise({.kind = failure_kind::cancelled, .text = why_closed_});
}

void client::drop_reserve(session& held) {
  while (!reserve_.empty())
    for (const auto id : reserve_.pop().inputs)
      drop_count(held, entries_.at(id));
}

void client::close(std::string why) {
  session held(*this);
  if (std::exchange(closed_, true))
    return;
  why_closed_ = std::move(why);
  for (auto* each : sleepers_)
    held.wake(*each);
  drop_reserve(held);
  std::vector<entry*> pending;
  for (const auto& [id, each] : entries_)
    if (each->weight > 0)
      pending.push_back(each);
  for (auto* each : pending) {
    each->weight = 0;
    drop_count(held, *each);
  }
}

void client::flush(session& held, haste when) {
  constexpr std::size_t worth_sending = 32 * limits::kib;
  if (sent_ + out_.size() > confirmed_ + settings_.unconfirmed_bytes)
    far_ahead_.store(true, std::memory_order_relaxed);
  if (closed_ || (when == haste::none && out_.size() < worth_sending))
    return;
  flush_due_ = true;
  held.flush_here_ = held.flush_here_ || when == haste::here;
  if (!flush_posted_ && (when >= haste::now || !awaiting_ack_))
    flush_posted_ = held.post_flush_ = true;
}

void client::flush_stragglers(session& held) {
  check_window(held);
  if (!out_.empty())
    flush(held, haste::paced);
}

void client::on(session& held, ack&&) {
  awaiting_ack_ = false;
  if (flush_due_)
    flush(held, haste::paced);
}

outbox<from_client> client::collect(session&) {
  flush_due_ = flush_posted_ = false;
  if (host_ != nullptr) {
    auto status = host_->status();
    status.wants_ack = !awaiting_ack_ && status.running > 0;
    awaiting_ack_ = awaiting_ack_ || status.wants_ack;
    out_.add(status);
  }
  sent_ += out_.size();
  return std::exchange(out_, {});
}

void client::await_home() {
  session held(*this);
  const auto asked_at = sent_ + out_.size();
  exchange(held, query{.about = question::echo});
  confirmed_ = std::max(confirmed_, asked_at);
  far_ahead_ = false;
}

std::string client::await_answer(session& held, std::uint64_t token) {
  question_asked asked;
  questions_[token] = &asked;
  sleep(held, asked.asker, instant::max(), false);
  questions_.erase(token);
  require_open();
  return std::move(asked.answer).value();
}

void client::on(session& held, answer&& record) {
  if (record.token == window_token)
    return window_checked(held, codec::decode<bool>(record.payload));
  if (const auto asked = questions_.find(record.token); asked != questions_.end()) {
    asked->second->answer = std::move(record.payload);
    held.wake(asked->second->asker);
  }
}

void client::retire_worker() {
  if (host_ == nullptr || current_context == nullptr || current_context->is_actor)
    throw error("retire_worker() can be called only from a task");
  session held(*this);
  host_->retire(held);
}

} // namespace troupe::worker
