#include "api/coordination_calls.hpp"
#include "core/thread_pool.hpp"

namespace troupe::coordination::detail {

presence::~presence() {
  {
    const std::lock_guard lock(heard_->mutex);
    heard_->ended = true;
  }
  heard_->changed.notify_all();
  if (teller_.get_id() == std::this_thread::get_id())
    teller_.detach();
  else if (teller_.joinable())
    teller_.join();
}

coordinator::listener presence::listener() const {
  return [heard = heard_](const status& cause) {
    const std::lock_guard lock(heard->mutex);
    heard->failure = cause.ok() ? std::nullopt : std::optional(cause);
    if (!cause.ok() && heard->handler)
      heard->untold.push_back(cause);
    heard->changed.notify_all();
  };
}

std::optional<status> presence::failure() const {
  const std::lock_guard lock(heard_->mutex);
  return heard_->failure;
}

void presence::set_handler(std::function<void(const status&)> handler) {
  auto next = std::make_shared<const std::function<void(const status&)>>(std::move(handler));
  const std::lock_guard lock(heard_->mutex);
  if (!heard_->handler) {
    const signals_blocked quiet;
    teller_ = std::thread(tell_handler, heard_);
    if (const auto earlier = heard_->failure)
      heard_->untold.push_back(*earlier);
  }
  heard_->handler.swap(next);
}

void presence::tell_handler(const std::shared_ptr<hearsay>& heard) {
  for (;;) {
    std::unique_lock lock(heard->mutex);
    heard->changed.wait(lock, [&] { return heard->ended || !heard->untold.empty(); });
    // A handler may own the connection, so it must go here, and not on the network's thread.
    const auto handler = heard->ended ? std::move(heard->handler) : heard->handler;
    if (heard->ended)
      return lock.unlock();
    const auto cause = std::move(heard->untold.front());
    heard->untold.pop_front();
    lock.unlock();
    if (*handler)
      (*handler)(cause);
  }
}

} // namespace troupe::coordination::detail
