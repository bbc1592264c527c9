#pragma once

#include "sim/world.hpp"

namespace sim {

/// Makes up a cluster, programs and faults from a seed, and runs them. It returns only if every
/// guarantee holds. Call it once in a process.
/// With a `crowd`, it has a group of that many members, and an allocation of that many slots.
outcome simulate(std::uint64_t seed, bool tracing, int crowd);

} // namespace sim
