/// The records between the head and nodes, and between the head and jobs' trackers.
#pragma once

#include <string>
#include <vector>

#include "protocol/records.hpp"

namespace troupe::protocol {

/// Sent again whenever the description changes.
struct join {
  node_description node;
};
struct join_refused {
  std::string reason;
};
/// From a tracker.
struct subscribe {};
/// The first record that a tracker gets by a link.
struct head_reached {};
/// The nodes that are alive. Sent to every subscriber on each change, and to a node that joins.
struct members {
  std::vector<node_description> nodes;
  std::string head{};
};

} // namespace troupe::protocol
