#pragma once

#include <optional>

#include "config/cluster.hpp"
#include "protocol/records.hpp"

namespace troupe::node {

/// Runs one node of a cluster until SIGTERM, SIGINT or SIGHUP. Throws `error` if it cannot start.
void run_daemon(const config::cluster& cluster, const config::node& self);

/// The process that runs that node on this host, if any. The kernel says who holds the node's lock
/// file, so this never names a stranger that has been given a dead node's pid.
std::optional<int> running_pid(const config::cluster& cluster, const config::node& node);

/// A node as its config describes it, with `cpus` for a count that the config leaves open.
protocol::node_description describe(const config::node& node, int cpus);

} // namespace troupe::node
