#pragma once

#include "history/source.hpp"
#include "scheduler/scheduler_actor.hpp"

namespace troupe::node {

/// Reaches jobs' homes through this process's scheduler. Use it off the network's thread, and only
/// before that stops.
history::inquirer inquirer_for(net::network& net, scheduler::access own);

} // namespace troupe::node
