#include "data/dispatcher_actor.hpp"

#include "coordination/shells.hpp"
#include "data/dispatch.hpp"

namespace troupe {

using protocol::ds::to_dispatcher;

void data::start_dispatcher(net::network& net, dispatch& loaded, storage::table& disk) {
  using shell = coordinator::service_shell<protocol::dispatcher_actor, to_dispatcher, dispatch>;
  net::start_service<shell, to_dispatcher>(net, "the data dispatcher", loaded, disk);
}

template void coordinator::start_session<to_dispatcher>(net::network&, object_id, session_events);

} // namespace troupe
