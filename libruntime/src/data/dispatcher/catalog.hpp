/// Datasets and jobs.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

void drop_job(dispatch_state& db, job_id id);
void drop_dataset(dispatch_state& db, const std::string& id);
std::string serve(dispatch_state& db, ds::register_dataset wish);
ds::nothing serve(dispatch_state& db, const ds::remove_dataset& wish);
job_id serve(dispatch_state& db, const ds::get_or_create_job& wish);
ds::nothing serve(dispatch_state& db, const ds::remove_job& wish);

} // namespace troupe::data
