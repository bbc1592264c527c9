#pragma once

#include <functional>

#include "coordination/session.hpp"
#include "net/network.hpp"
#include "storage/table.hpp"

namespace troupe::coordinator {

class service;

/// Makes this process the cluster's coordination service. `loaded` has read all of `disk`. Both
/// must outlive the network's `stop`.
void start_service(net::network& net, service& loaded, storage::table& disk);

/// Asks a service's actor for that service's `overview`.
template <class Service> struct get_overview {
  using answer = decltype(std::declval<const Service&>().overview());
};

/// These are called on the network's thread.
struct session_events {
  std::function<void()> heard;
  std::function<void(link_id)> link_lost;
};

/// Makes this network one client, which takes `session_command`s. When it stops, unfinished calls
/// fail with `cancelled`.
template <class Channel> void start_session(net::network& net, object_id id, session_events events);

} // namespace troupe::coordinator
