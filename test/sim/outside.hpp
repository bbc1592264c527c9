/// What simulated methods do in place of a system call or a look at the clock.
#pragma once

#include "sim/world.hpp"
#include "worker/watch.hpp"

namespace sim {

/// Gives a number that no other run would get.
inline std::uint64_t touch_outside() {
  if (auto* watch = troupe::worker::active_watch; watch != nullptr && world::watches_calls())
    watch->touch("touches the outside");
  return world::luck().bits();
}

inline std::uint64_t read_clock() {
  auto seconds = static_cast<std::int64_t>(world::luck().bits());
  std::int64_t fraction = 0;
  if (auto* watch = troupe::worker::active_watch)
    watch->read_clock(1, seconds, fraction);
  return static_cast<std::uint64_t>(seconds);
}

} // namespace sim
