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

class scheduler;

/// Runs an action on the scheduler, and follows through on it. Call it on the network's thread,
/// before that stops.
using access = std::function<void(const std::function<void(scheduler&)>&)>;

/// Starts this process's scheduler. When the network stops, it kills its workers.
access start_scheduler(net::network& net, node_parts parts);

} // namespace troupe::scheduler
