#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Takes the job off a node that is draining, so that its leaving costs no rerun, and tells the
/// node what is left. Call it at each tick.
void hand_over(actor_layer& job, node_index node);

} // namespace troupe::lineage
