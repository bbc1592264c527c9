/// Coordinated reads: all consumers must agree on the round at which a worker joins or leaves.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

std::optional<std::uint64_t> negotiate(dispatch_state& db, iteration_record& run, int consumer,
                                       const client_report& report);
void ask_removal(dispatch_state& db, ticket call, const ds::maybe_remove_task& wish);

} // namespace troupe::data
