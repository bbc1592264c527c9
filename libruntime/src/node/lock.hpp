/// The file that a node keeps locked while it runs.
#pragma once

#include <optional>

#include "config/cluster.hpp"
#include "core/descriptor.hpp"

namespace troupe::node {

/// Throws `error` if the node is running.
descriptor take_lock(const config::cluster& cluster, const config::node& self);

/// The config file of the node that last took the lock. Empty if it had none.
std::filesystem::path started_from(const config::cluster& cluster, const config::node& node);

/// The process that runs that node on this host, if any. The kernel says who holds the node's lock
/// file, so this never names a stranger that has been given a dead node's pid.
std::optional<int> running_pid(const config::cluster& cluster, const config::node& node);

} // namespace troupe::node
