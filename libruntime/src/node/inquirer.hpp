#pragma once

#include "history/source.hpp"
#include "net/network.hpp"

namespace troupe::node {

/// Reaches jobs' trackers through this process's scheduler. Use it off the network's thread, and
/// only before that stops.
history::inquirer inquirer_for(net::network& net);

} // namespace troupe::node
