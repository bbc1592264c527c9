/// What all who dial the head have in common.
#pragma once

#include <functional>
#include <string>

#include "config/cluster.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

struct present_head {
  std::string name;
  /// Among the `head_addresses`.
  std::size_t place;
  config::address address;
};

/// Asks the head and its standbys, all at once. While one of them answers, it waits for as long as
/// a failover takes. This and the next throw `link_error`.
present_head find_head(const net::dialler& dialler, const config::cluster& cluster);
std::unique_ptr<net::stream> dial_head(const net::dialler& dialler, const config::cluster& cluster,
                                       net::purpose why);
/// The cluster with its present head as the head, or as it is if none is found.
config::cluster at_present_head(config::cluster cluster);

/// Throws `cluster_unreachable`.
[[noreturn]] void head_unreachable(const config::cluster& cluster, const std::string& cause);

/// Repeats a program's first `dial` for a few seconds while nothing listens, as the head may be
/// starting at this very moment. Throws `cluster_unreachable`.
void reach_head(const config::cluster& cluster, const std::function<void()>& dial);

} // namespace troupe::node
