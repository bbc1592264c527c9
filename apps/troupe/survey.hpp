#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "net/tcp.hpp"
#include "protocol/status.hpp"

namespace troupe::cli {

/// A node's answer, or why there is none.
struct node_report {
  std::optional<protocol::node_status> status;
  std::string problem;
  /// The name that answered, if it was another than the config's.
  std::string answered_as{};
};

inline node_report ask_node(const net::dialler& dialler, const config::node& node) {
  try {
    auto status =
        dialler.dial(node.address, net::purpose::status)->receive<protocol::node_status>();
    if (status.name != node.name)
      return {std::nullopt, "node " + status.name + " answers at that address", status.name};
    return {std::move(status), {}};
  } catch (const std::exception& problem) {
    return {std::nullopt, problem.what()};
  }
}

/// Asks all nodes at once, so that silent ones cost one wait together. In the config's order.
inline std::vector<node_report> survey(const net::dialler& dialler,
                                       const config::cluster& cluster) {
  std::vector<std::future<node_report>> asked;
  asked.reserve(cluster.nodes.size());
  for (const auto& node : cluster.nodes)
    asked.push_back(std::async(std::launch::async, [&] { return ask_node(dialler, node); }));
  std::vector<node_report> reports;
  reports.reserve(asked.size());
  for (auto& each : asked)
    reports.push_back(each.get());
  return reports;
}

} // namespace troupe::cli
