#include "api/coordination_calls.hpp"
#include "core/thread_pool.hpp"

namespace troupe::coordination::detail {

presence::~presence() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->ended = true;
  }
  state_->changed.notify_all();
  if (notifier_.get_id() == std::this_thread::get_id())
    notifier_.detach();
  else if (notifier_.joinable())
    notifier_.join();
}

coordinator::listener presence::listener() const {
  return [state = state_](const status& cause) {
    const std::lock_guard lock(state->mutex);
    state->failure = cause.ok() ? std::nullopt : std::optional(cause);
    if (!cause.ok() && state->handler)
      state->pending.push_back(cause);
    state->changed.notify_all();
  };
}

std::optional<status> presence::failure() const {
  const std::lock_guard lock(state_->mutex);
  return state_->failure;
}

void presence::set_handler(std::function<void(const status&)> handler) {
  auto next = std::make_shared<const std::function<void(const status&)>>(std::move(handler));
  const std::lock_guard lock(state_->mutex);
  if (!state_->handler) {
    const signals_blocked quiet;
    notifier_ = std::thread(notify_handler, state_);
    if (const auto earlier = state_->failure)
      state_->pending.push_back(*earlier);
  }
  state_->handler.swap(next);
}

void presence::notify_handler(const std::shared_ptr<shared_state>& state) {
  for (;;) {
    std::unique_lock lock(state->mutex);
    state->changed.wait(lock, [&] { return state->ended || !state->pending.empty(); });
    // A handler may own the connection, so it must go here, and not on the network's thread.
    const auto handler = state->ended ? std::move(state->handler) : state->handler;
    if (state->ended)
      return lock.unlock();
    const auto cause = std::move(state->pending.front());
    state->pending.pop_front();
    lock.unlock();
    if (*handler)
      (*handler)(cause);
  }
}

} // namespace troupe::coordination::detail
