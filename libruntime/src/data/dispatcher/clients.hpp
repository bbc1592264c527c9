/// A client's calls: joining an iteration, reporting on it, and leaving it.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

iteration_client serve(dispatch_state& db, const ds::get_or_create_iteration& wish);
client_news serve(dispatch_state& db, const ds::client_heartbeat& wish);
ds::nothing serve(dispatch_state& db, const ds::release_client& wish);

} // namespace troupe::data
