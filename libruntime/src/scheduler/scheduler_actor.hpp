#pragma once

#include <filesystem>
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
  /// Where the executable of that hash is.
  std::function<std::filesystem::path(const std::string&)> executable;
  /// Told of each job as it opens (true) and closes (false).
  std::function<void(const protocol::open_job&, bool)> job_changed;
  /// As in `worker_setup`.
  std::string dispatcher{};
  /// Set if workers are not to be processes.
  worker_starter starter{};
};

class scheduler;

/// Runs an action on the scheduler, and follows through on it. Call it on the network's thread,
/// before that stops.
using access = std::function<void(const std::function<void(scheduler&)>&)>;

/// Starts this process's scheduler. When the network stops, it kills its workers.
access start_scheduler(net::network& net, node_parts parts);

} // namespace troupe::scheduler
