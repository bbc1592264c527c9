/// The warning about a wait that has lasted long, which says what holds it up.
#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// It may have to ask a node, which answers with an `explanation`. Call it with the work lists
/// drained.
void explain_wait(actor_layer& job, object_id awaited);
void report_wait(actor_layer& job, const protocol::explanation& why);
/// Explains each rebuild that a reader has waited long for.
void explain_slow_rebuilds(actor_layer& job);

} // namespace troupe::lineage
