/// The typed interfaces of the runtime's actors. Includes CAF, so only `*_actor.cpp` files may
/// include it.
#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/meta/type_name.hpp>
#include <caf/typed_actor.hpp>

#include "protocol/batch.hpp"
#include "protocol/data.hpp"

namespace troupe::protocol {

/// A gateway's first message on a link that it dialled, and its heartbeat thereafter.
struct hello {
  /// As in its greeting.
  object_id peer{};
  std::int64_t generation = 0;
};

template <class Inspector, class Channel> auto inspect(Inspector& visit, batch<Channel>& message) {
  return visit(message.records, message.partial);
}

template <class Inspector> auto inspect(Inspector& visit, hello& message) {
  return visit(caf::meta::type_name("hello"), message.peer.high, message.peer.low,
               message.generation);
}

template <class Channel> using takes = caf::reacts_to<batch<Channel>>;
using takes_link_loss = caf::reacts_to<link_lost>;
using takes_time = caf::reacts_to<tick>;

/// One in each process. Only gateways talk across links, so no actor's handle is ever relayed.
using gateway_actor =
    caf::typed_actor<takes<from_client>, takes<to_client>, takes<to_tracker>, takes<from_tracker>,
                     takes<to_head>, takes<from_head>, takes<to_registry>, takes<to_owner>,
                     takes<co::to_service>, takes<co::from_service>, takes<ds::to_dispatcher>,
                     caf::reacts_to<hello>, takes_link_loss>;

using scheduler_actor =
    caf::typed_actor<takes<from_client>, takes<from_tracker>, takes_link_loss, takes_time>;
using tracker_actor = caf::typed_actor<takes<to_tracker>, takes_link_loss, takes_time>;
using worker_actor = caf::typed_actor<takes<to_client>, takes_link_loss, takes_time>;
using supervision_actor = caf::typed_actor<takes<to_supervisors>, takes_link_loss, takes_time>;
using head_actor = caf::typed_actor<takes<to_head>, takes_link_loss>;
using registry_actor = caf::typed_actor<takes<to_registry>, takes_link_loss, takes_time>;
using owner_actor = caf::typed_actor<takes<to_owner>, takes_link_loss, takes_time>;
using member_actor = caf::typed_actor<takes<from_head>, takes_link_loss>;
using coordinator_actor = caf::typed_actor<takes<co::to_service>, takes_link_loss, takes_time>;
using dispatcher_actor = caf::typed_actor<takes<ds::to_dispatcher>, takes_link_loss, takes_time>;
/// A client of either.
using service_client_actor = caf::typed_actor<takes<co::from_service>, takes_link_loss, takes_time>;

} // namespace troupe::protocol

// These never leave their process.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::protocol::link_lost)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::protocol::tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::protocol::batch<troupe::protocol::to_supervisors>)
