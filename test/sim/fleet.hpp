#pragma once

#include "sim/world.hpp"

namespace sim {

/// Runs one job of independent tasks on that many nodes of two CPUs, with no faults. Prints the
/// "messages" for each task and the CPUs' "efficiency". Call it once in a process.
void simulate_fleet(int nodes, span task_time);

/// Prints the "slowdown" of copying one large object to that many nodes, against one, with links of
/// 10 Gbit/s. Call it once in a process.
void simulate_broadcast(int nodes);

/// Prints how many calls of a millisecond entities on that many nodes answer in a second.
void simulate_entities(int nodes);

} // namespace sim
