#pragma once

#include "net/stream.hpp"
#include "protocol/host_setup.hpp"
#include "protocol/status.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// Has the new program, which is in that folder, load each form in which the group is stored, and
/// find its unfinished work, in a process that changes nothing. Sets `wish.is_outdated`. It takes
/// `state.in_use` itself, and throws `link_error` once `stop` is fired.
protocol::upgrade_outcome try_upgrade(protocol::upgrade_group& wish, storage::table& state,
                                      protocol::host_setup setup,
                                      const std::filesystem::path& program,
                                      const net::interrupter& stop);

} // namespace troupe::node
