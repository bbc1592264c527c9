/// Data workers and their tasks.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

void add_task(dispatch_state& db, iteration_record& run, stored_task rules);
void answer_removals(dispatch_state& db, task_record& asked, bool removed, instant due_by);
void drop_task(dispatch_state& db, task_id id);
worker_news serve(dispatch_state& db, const ds::worker_heartbeat& wish);
ds::nothing serve(dispatch_state& db, const ds::worker_update& wish);
std::vector<worker_info> serve(const dispatch_state& db, ds::get_workers);
ds::nothing serve(dispatch_state& db, const ds::worker_died& wish);
void drop_worker(dispatch_state& db, const worker_key& key);
ds::nothing serve(dispatch_state& db, const ds::remove_worker& wish);
pool_status serve(const dispatch_state& db, const ds::get_pool& wish);

} // namespace troupe::data
