#pragma once

#include <string>

#include "config/cluster.hpp"
#include "protocol/status.hpp"

namespace troupe::node {

/// Runs one node of a cluster, which need not be among its `nodes`, until it has drained, is told
/// to quit, or gets SIGTERM, SIGINT or SIGHUP. Throws `error` if it cannot start.
void run_daemon(const config::cluster& cluster, const config::node& self);

} // namespace troupe::node
