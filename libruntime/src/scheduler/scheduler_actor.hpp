#pragma once

#include <functional>

#include "net/network.hpp"
#include "protocol/status.hpp"
#include "scheduler/worker_process.hpp"
#include "store/object_store.hpp"
#include "store/transfers.hpp"

namespace troupe::scheduler {

/// What the scheduler works with. All of it must outlive the network's `stop`.
struct node_parts {
  protocol::node_description self;
  store::object_store& store;
  /// Null if there are no other nodes.
  store::transfers* transfers;
  /// Where the program of that hash is. It may throw `error`.
  std::function<program_files(const std::string&)> program;
  /// Told of each job as it opens (true) and closes (false).
  std::function<void(const protocol::open_job&, bool)> job_changed;
  /// As in `worker_setup`.
  std::string dispatcher{};
  /// Set if workers are not to be processes.
  worker_starter starter{};
  /// Told of a worker's exit that has `start_may_mend`.
  std::function<void()> start_failed{};
  variable_map variables = own_environment();
};

/// Changes what the node says of itself, and is answered by all of that.
struct update_node {
  using answer = protocol::node_description;
  /// For jobs that open later.
  std::optional<std::string> address{};
  std::optional<bool> draining{};
};

/// Starts this process's scheduler. It answers `update_node`, `get_status`, `stop_work` and
/// `inquire_job`. When the network stops, it kills its workers.
void start_scheduler(net::network& net, node_parts parts);

} // namespace troupe::scheduler
