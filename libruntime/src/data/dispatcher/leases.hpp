/// Splits and their leases. A split's elements all go to one client, which therefore knows how far
/// it has come, and is the one to say so. When a worker is lost, the split is issued again for that
/// same client.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

void claim(dispatch_state& db, client_id by, split_id split, const stored_claim& part);
/// The other's task, if the asker can ask after it. Otherwise zero.
object_id task_known_to(const client_record& asker, const client_record& other);
void finish_if_done(dispatch_state& db, iteration_record& run);
split_reply serve(dispatch_state& db, const ds::get_split& wish);
void finish_split(dispatch_state& db, iteration_record& run, split_id split);
/// Has the leases for which `is_lost` holds issued again. It may change them too.
void reclaim(dispatch_state& db, iteration_record& run,
             const std::function<bool(stored_lease&)>& is_lost);
void take_report(dispatch_state& db, iteration_record& run, const client_report& report);

} // namespace troupe::data
