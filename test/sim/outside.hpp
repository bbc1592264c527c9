/// What simulated methods do in place of a system call or a look at the clock.
#pragma once

#include "sim/world.hpp"
#include "worker/client.hpp"
#include "worker/once.hpp"

namespace sim {

/// Gives a number that no other run would get.
inline std::uint64_t touch_outside() {
  if (auto* watch = troupe::worker::active_watch; watch != nullptr && world::watches_calls())
    watch->touch(troupe::worker::makes_a_system_call);
  return world::luck().bits();
}

/// For an effect of a call that has been seen. A worker that is cut off from its job may still be
/// in a run that was given up, which nothing can prevent. Its tracker never answers it, nor
/// does the owner of a durable actor that has been given to another.
inline void repeated_effect(const std::string& call) {
  const auto own = troupe::worker::client::current();
  own->link.ask(troupe::protocol::q::echo{});
  if (const auto* running = troupe::worker::current_context;
      running != nullptr && running->holds_steps)
    troupe::worker::await_commit(*own);
  world::violation(call + " had its effect again after it was seen");
}

inline std::uint64_t read_clock() {
  auto seconds = static_cast<std::int64_t>(world::luck().bits());
  std::int64_t fraction = 0;
  if (auto* watch = troupe::worker::active_watch)
    watch->read_clock(1, seconds, fraction);
  return static_cast<std::uint64_t>(seconds);
}

} // namespace sim
