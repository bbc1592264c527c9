#include "core/pacer.hpp"

#include <algorithm>

namespace troupe {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

void pacer::keep(const std::function<bool()>& attempt,
                 const std::function<void(const std::exception&)>& failed) {
  constexpr auto shortest = 10ms;
  constexpr auto longest = 250ms;
  for (auto rest = 0ms; pause(rest);) {
    const auto began = steady_clock::now();
    try {
      if (!attempt())
        return;
    } catch (const std::exception& problem) {
      if (!is_stopped())
        failed(problem);
    }
    rest =
        steady_clock::now() - began > longest ? shortest : std::clamp(2 * rest, shortest, longest);
  }
}

bool pacer::pause(std::chrono::milliseconds length) {
  std::unique_lock lock(mutex_);
  return !stopping_.wait_for(lock, length, [this] { return is_stopped_; });
}

bool pacer::is_stopped() {
  const std::lock_guard lock(mutex_);
  return is_stopped_;
}

void pacer::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  stopping_.notify_all();
}

} // namespace troupe
