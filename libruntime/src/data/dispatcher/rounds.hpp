/// Coordinated reads: all consumers must agree on the round at which a worker joins or leaves.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

/// Throws `failed` unless a job with so many consumers has that one.
void check_consumer(int consumer, int consumers);
/// The round before which the consumer must stop, while tasks are waiting to join.
std::optional<std::uint64_t> negotiate(dispatch_state& db, iteration_record& run, int consumer,
                                       const client_report& report);
void ask_removal(dispatch_state& db, ticket call, const ds::maybe_remove_task& wish);

} // namespace troupe::data
