/// What is left once all work has ended. Each function names something, or gives nothing.
#pragma once

#include "sim/cluster.hpp"

namespace sim {

/// What a node has that nothing should be using.
std::string leftover_on(node& any, bool jobs_ended);

/// Types of entity last until they are removed, which this does once nothing else is left.
std::string durable_leftover(cluster& all);

} // namespace sim
