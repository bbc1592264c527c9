#include "coordination/coordination_actor.hpp"

#include "coordination/service.hpp"
#include "coordination/shells.hpp"

namespace troupe::coordinator {

void start_service(net::network& net, service& loaded, storage::table& disk) {
  net::start_service<service_shell<protocol::coordinator_actor, to_service, service>, to_service>(
      net, "the coordination service", loaded, disk);
}

template void start_session<to_service>(net::network&, object_id, session_events);

} // namespace troupe::coordinator
