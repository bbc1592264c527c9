#pragma once

#include <condition_variable>
#include <mutex>

#include "core/time.hpp"

namespace troupe {

/// A condition variable that the simulator can stand in for.
class condition {
public:
  using held = std::unique_lock<std::mutex>;

  /// May return early.
  void sleep(held& lock, instant deadline = instant::max());
  void notify_all();

  /// Gives `holds()`, once that is true or the time is up.
  template <class Test> bool wait_for(held& lock, std::chrono::nanoseconds most, Test holds) {
    for (const auto deadline = steady_clock::now() + most; !holds(); sleep(lock, deadline))
      if (steady_clock::now() >= deadline)
        return false;
    return true;
  }

  template <class Test> void wait(held& lock, Test holds) {
    while (!holds())
      sleep(lock);
  }

private:
  std::condition_variable changed_;
};

} // namespace troupe
