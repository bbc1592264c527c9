#pragma once

#include <vector>

#include "config/cluster.hpp"
#include "protocol/records.hpp"

namespace troupe::node {

constexpr const char* not_the_head = "a node answers there, but not as the head";

/// A node as its config describes it, with `cpus` for a count that the config leaves open.
inline protocol::node_description describe(const config::node& node, int cpus) {
  return {node.name,
          to_string(node.address),
          {node.cpus.value_or(cpus), node.gpus, node.resources},
          true,
          0,
          node.max_slots};
}

/// The config of a node that is known only by its description.
inline config::node config_of(const protocol::node_description& node) {
  return {.name = node.name,
          .address = config::parse_address(node.address).value_or(config::address{}),
          .cpus = node.total.cpus,
          .gpus = node.total.gpus,
          .resources = node.total.custom};
}

/// Such as "2 tasks and 1 actor".
std::string describe(const protocol::drain_report& left);

/// The nodes that may come, each as large as it might be.
inline std::vector<protocol::node_description> configured_nodes(const config::cluster& cluster) {
  std::vector<protocol::node_description> all;
  for (const auto& each : cluster.nodes)
    if (!each.name.empty())
      all.push_back(describe(each, limits::cpus_on_node));
  return all;
}

} // namespace troupe::node
