#pragma once

#include <chrono>
#include <functional>

#include <sched.h>

#include "core/time.hpp"

namespace troupe {

/// Goes between two looks at what another core is about to write.
inline void relax_core() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

/// Calls `done` until that gives true, and does something of use in between.
using poller = std::function<void(const std::function<bool()>& done)>;

/// Polls briefly before a thread sleeps, while that has been paying off. Waking a thread on an
/// idle core takes tens of microseconds in a virtual machine, which is most of a round trip.
class adaptive_spin {
public:
  static constexpr std::chrono::microseconds longest{300};

  /// Whether `ready()` came true in time. With no `poll` it yields between tries, so that it takes
  /// no core from real work.
  template <class Ready> bool until(Ready ready, const poller& poll = {}) {
    if (rest_ > 0) {
      --rest_;
      return false;
    }
    const auto deadline = steady_clock::now() + longest;
    bool in_time = true;
    const auto done = [&] { return !(in_time = steady_clock::now() < deadline) || ready(); };
    if (poll)
      poll(std::ref(done));
    else
      while (!done())
        ::sched_yield();
    // A spin that overran was either too short, or lost its core to a busy thread for a whole
    // time slice, where a sleeper would have been woken at once. Each makes the next rest longer.
    rest_ = in_time ? 0 : penalty_;
    penalty_ = in_time ? penalty_ / 2 : std::min(2 * penalty_ + 1, longest_rest);
    return ready();
  }

private:
  static constexpr unsigned longest_rest = 255;
  unsigned rest_ = 0;
  unsigned penalty_ = 0;
};

} // namespace troupe
