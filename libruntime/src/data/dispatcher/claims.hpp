/// What a client has read counts only once it has been released. Until then it has a claim on each
/// split that it was given, and if it dies they are all issued again: to the rerun of its task, or
/// else to any reader.
#pragma once

#include "data/dispatcher/state.hpp"

namespace troupe::data {

[[noreturn]] void refuse_given_up(const std::string& job);
/// Gives what it has not read to others, and keeps its claims on the rest.
void stop_client(dispatch_state& db, iteration_record& run, client_id id);
/// Has the claims of clients, present or former, issued again to any reader.
void give_up(dispatch_state& db, iteration_record& run, const std::vector<client_id>& ids);
ds::nothing serve(dispatch_state& db, const ds::give_up_client& wish);
/// A thread that may work for any of several tasks names its job as its `gang`. Throws `failed` if
/// that leaves it open which clients a retry's thread replaces.
void refuse_if_unattributed(const dispatch_state& db, const iteration_record& run,
                            const ds::reader_identity& joining);
/// Gives up the clients of earlier runs that a new client replaces, and does not take over from.
void supersede(dispatch_state& db, iteration_record& run, client_id id);
/// The client of an earlier run. Throws `failed` if its splits have gone to others.
std::optional<client_id> predecessor(const dispatch_state& db, const iteration_record& run,
                                     const ds::reader_identity& of);
/// Moves the earlier client's claims to the heir. Returns whether the heir got all their splits.
bool take_over(dispatch_state& db, iteration_record& run, client_id earlier, client_id heir);
/// Whether a client that is past its timeout is kept all the same.
bool awaits_rerun(const dispatch_state& db, const client_record& silent);
std::vector<absent_client> absent_beside(const dispatch_state& db, const client_record& asker);

} // namespace troupe::data
