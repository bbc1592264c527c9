#pragma once

#include "net/network.hpp"

namespace troupe::supervision {

/// Starts the job's root supervisor in this process, beside its lineage tracker.
void start_supervision(net::network& net);

} // namespace troupe::supervision
