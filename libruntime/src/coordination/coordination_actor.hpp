#pragma once

#include <functional>

#include "head/storage.hpp"
#include "net/network.hpp"

namespace troupe::coordinator {

class service;
class session;

/// Makes this process the cluster's coordination service. `loaded` has read all of `disk`. Both
/// must outlive the network's `stop`.
void start_service(net::network& net, service& loaded, head::storage& disk);

/// Runs an action on the session. Call it on the network's thread, before that stops.
using session_access = std::function<void(const std::function<void(session&)>&)>;

/// These are called on the network's thread.
struct session_events {
  std::function<void()> heard;
  std::function<void(link_id)> link_lost;
};

/// Makes this network one client. When it stops, unfinished calls fail with `cancelled`.
session_access start_session(net::network& net, session_events events);

} // namespace troupe::coordinator
