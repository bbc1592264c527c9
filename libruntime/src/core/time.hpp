#pragma once

#include <algorithm>
#include <chrono>

#include <troupe/options.hpp>

namespace troupe {

using steady_clock = std::chrono::steady_clock;
using instant = steady_clock::time_point;

/// A user's duration, kept within what can be added to an instant.
inline std::chrono::nanoseconds bounded(duration length) {
  constexpr double century = 100.0 * 365 * 24 * 3600;
  const double seconds = length.count() > 0 ? std::min(length.count(), century) : 0;
  return std::chrono::ceil<std::chrono::nanoseconds>(duration(seconds));
}

} // namespace troupe
