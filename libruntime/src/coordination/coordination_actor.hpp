#pragma once

#include <functional>

#include "coordination/session.hpp"
#include "head/storage.hpp"
#include "net/network.hpp"

namespace troupe::coordinator {

class service;

/// Makes this process the cluster's coordination service. `loaded` has read all of `disk`. Both
/// must outlive the network's `stop`.
void start_service(net::network& net, service& loaded, head::storage& disk);

/// Runs an action on the session. Call it on the network's thread, before that stops.
template <class Channel>
using session_access = std::function<void(const std::function<void(basic_session<Channel>&)>&)>;

/// These are called on the network's thread.
struct session_events {
  std::function<void()> heard;
  std::function<void(link_id)> link_lost;
};

/// Makes this network one client. When it stops, unfinished calls fail with `cancelled`.
template <class Channel>
session_access<Channel> start_session(net::network& net, session_events events);

} // namespace troupe::coordinator
