/// What all who dial the head have in common.
#pragma once

#include <functional>
#include <string>

#include "config/cluster.hpp"

namespace troupe::node {

/// Throws `cluster_unreachable`.
[[noreturn]] void head_unreachable(const config::cluster& cluster, const std::string& cause);

/// Repeats a program's first `dial` for a few seconds while nothing listens, as the head may be
/// starting at this very moment. Throws `cluster_unreachable`.
void reach_head(const config::cluster& cluster, const std::function<void()>& dial);

} // namespace troupe::node
