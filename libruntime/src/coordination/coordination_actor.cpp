#include "coordination/coordination_actor.hpp"

#include "coordination/service.hpp"
#include "coordination/shells.hpp"

namespace troupe::coordinator {

void start_service(net::network& net, service& loaded, head::storage& disk) {
  net::start_service<service_shell<protocol::coordinator_actor, to_service, service>, to_service>(
      net, "the coordination service", loaded, disk);
}

template session_access<to_service> start_session<to_service>(net::network&, session_events);

} // namespace troupe::coordinator
