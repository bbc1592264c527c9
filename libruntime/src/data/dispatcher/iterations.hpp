/// How iterations and their clients' records come and go.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

iteration_record& add_iteration(dispatch_state& db, job_id job, std::uint64_t repetition);
void set_state(dispatch_state& db, client_id id, reader_state state);
void erase_claims(dispatch_state& db, client_id id, client_record& of);
void erase_rows(dispatch_state& db, client_id id, client_record& of);
/// Erases its rows, or keeps it among the `former` if a later run may ask for it.
void retire_client(dispatch_state& db, iteration_record& run, client_id id);
void drop_client(dispatch_state& db, client_id id);
void drop_iteration(dispatch_state& db, iteration_id id);
/// Drops an iteration that has failed and has no clients left, so that the next starts afresh.
void drop_if_ruined(dispatch_state& db, iteration_record& run);

} // namespace troupe::data
