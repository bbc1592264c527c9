#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include <troupe/options.hpp>

namespace troupe {

using steady_clock = std::chrono::steady_clock;
using instant = steady_clock::time_point;

/// Nanoseconds since 1970.
inline std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Time without this process's own pauses, so that a breakpoint or a suspended machine makes no
/// timeout expire. Read it at least once a second while anything is being timed.
class waking_clock {
public:
  instant now(instant real = steady_clock::now()) {
    slept_ += std::max<instant::duration>(
        real - std::exchange(last_, real) - std::chrono::seconds(1), {});
    return real - slept_;
  }

  /// The real time of the last reading.
  instant real() const { return last_; }

private:
  instant last_ = steady_clock::now();
  instant::duration slept_{};
};

/// A user's duration, kept within what can be added to an instant.
inline std::chrono::nanoseconds bounded(duration length) {
  constexpr double century = 100.0 * 365 * 24 * 3600;
  const double seconds = length.count() > 0 ? std::min(length.count(), century) : 0;
  return std::chrono::ceil<std::chrono::nanoseconds>(duration(seconds));
}

} // namespace troupe
