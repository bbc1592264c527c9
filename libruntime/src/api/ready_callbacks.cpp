#include "api/ready_callbacks.hpp"

#include <troupe/detail/builtins.hpp>

#include "api/entries.hpp"
#include "observe/log.hpp"
#include "worker/invocation.hpp"

namespace troupe {

using worker::client_lock;

namespace {

void run_logged(const char* what, const std::function<void()>& action) try {
  action();
} catch (...) {
  const auto cause = worker::thrown_by({}, {}, false);
  observe::log(level::warn, "{} threw {}: {}", what,
               cause.exception_type.empty() ? "an error" : cause.exception_type, cause.text);
}

struct started_coroutine {
  detail::coroutine root;
  std::function<void(std::function<void()>)> post;
};

void resume(const std::shared_ptr<started_coroutine>& started) {
  run_logged("a coroutine of the driver", [&] {
    if (const auto* awaited = started->root.advance())
      detail::on_ready(*awaited, [started] { started->post([started] { resume(started); }); });
  });
}

} // namespace

void api::ready_callbacks::attach(std::shared_ptr<worker::client> driver) {
  driver_ = std::move(driver);
  client_lock held(driver_->link);
  driver_->set_listener(held, this);
}

void api::ready_callbacks::detach() {
  detached_ = true;
  decltype(waiting_) dropped; // Outlives the lock, as its refs take that.
  client_lock held(driver_->link);
  driver_->set_listener(held, nullptr);
  dropped.swap(waiting_);
}

void api::ready_callbacks::add(worker::entry& target, std::function<void()> action) {
  client_lock held(target.owner->link);
  target.owner->link.require_open();
  auto* const own = dynamic_cast<ready_callbacks*>(target.owner->listener(held));
  if (own == nullptr)
    throw error("on_ready is for the driver while its runtime lives; in a task or "
                "method, use co_await or call_when, which survive a crash");
  if (target.contents)
    return own->run(held, std::move(action));
  own->waiting_[target.id].push_back(std::move(action));
  target.owner->listen(held, target);
}

void api::ready_callbacks::run(client_lock&, std::function<void()> action) {
  thread_.run([this, action = std::move(action)] {
    if (!detached_)
      run_logged("an on_ready action", action);
  });
}

void api::ready_callbacks::settled(client_lock& held, object_id id) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end())
    return;
  for (auto& each : found->second)
    run(held, std::move(each));
  waiting_.erase(found);
}

void api::ready_callbacks::closed(client_lock& held) {
  for (auto& [id, actions] : std::exchange(waiting_, {}))
    for (auto& each : actions)
      run(held, std::move(each));
}

void detail::on_ready(const handle& target, std::function<void()> action) {
  api::ready_callbacks::add(entry_of(target), std::move(action));
}

void detail::start_coroutine(coroutine root, std::function<void(std::function<void()>)> post) {
  if (worker::is_worker_process || worker::current_context != nullptr)
    throw error("async::start is for the driver; in a task or method, use co_await");
  resume(std::make_shared<started_coroutine>(started_coroutine{std::move(root), std::move(post)}));
}

} // namespace troupe
