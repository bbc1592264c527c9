/// What a job's home keeps while it waits for its nodes to answer.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "lineage/records.hpp"
#include "protocol/inquiry.hpp"

namespace troupe::lineage {

/// What only nodes and their clients know.
struct findings {
  std::map<task_id, protocol::activity> started{};
  std::map<node_index, std::vector<protocol::queue_report>> queues{};
  /// All of them have answered.
  bool complete = false;
};

struct survey_round {
  std::function<void(const findings&)> then{};
  instant due{};
  /// Nodes and clients.
  std::uint64_t unanswered = 0;
  findings found{};
};

struct kill_round {
  asker by{};
  bool has_target = false;
  /// Those that have yet to answer.
  std::set<link_id> nodes{};
  int count = 0;
};

} // namespace troupe::lineage
