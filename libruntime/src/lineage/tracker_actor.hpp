#pragma once

#include <functional>

#include "lineage/tracker.hpp"
#include "net/network.hpp"
#include "observe/printer.hpp"

namespace troupe::lineage {

/// Starts the job's home in this process. A node joins the job by answering `open_job`, at which
/// `opened` is called with its link, on the network's thread. `out` must outlive the network.
void start_tracker(net::network& net, tracker::settings chosen, observe::printer& out,
                   std::function<void(link_id)> opened);

} // namespace troupe::lineage
