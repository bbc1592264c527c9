#pragma once

#include <functional>

#include "lineage/cluster/job_context.hpp"
#include "net/network.hpp"
#include "observe/printer.hpp"

namespace troupe::lineage {

/// Each is called on the network's thread.
struct job_observer {
  /// A node has joined the job, by answering `open_job` on that link.
  std::function<void(link_id)> opened;
  std::function<void(const std::string& why)> stopped;
  /// As `effects::open_own_state`.
  std::function<void()> needs_state{};
};

/// Starts the job's tracker in this process. `out` must outlive the network.
void start_tracker(net::network& net, tracker_settings chosen, observe::printer& out,
                   job_observer observer);

} // namespace troupe::lineage
