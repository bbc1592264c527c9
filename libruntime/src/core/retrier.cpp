#include "core/retrier.hpp"

#include <system_error>
#include <utility>

#include "core/shortage.hpp"
#include "core/thread_pool.hpp"

namespace troupe {

std::shared_ptr<retrier> retrier::shared() try {
  // Never destroyed, as pools may be made while the process exits.
  static auto* const only = new std::pair<std::mutex, std::weak_ptr<retrier>>;
  auto& [mutex, known] = *only;
  const std::lock_guard lock(mutex);
  auto own = known.lock();
  if (!own || own->origin_.in_child()) {
    const signals_blocked quiet;
    known = own = std::make_shared<retrier>();
  }
  return own;
} catch (const std::system_error& problem) {
  throw_refusal("cannot start a thread", problem.code().value());
}

void retrier::later(std::function<void()> attempt) {
  const std::lock_guard lock(mutex_);
  attempts_.push_back(std::move(attempt));
  added_.notify_one();
}

void retrier::serve(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); !stop.stop_requested(); lock.lock()) {
    added_.wait(lock, stop, [this] { return !attempts_.empty(); });
    added_.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
    const auto due = std::exchange(attempts_, {});
    lock.unlock();
    for (const auto& each : due)
      each();
  }
}

} // namespace troupe
