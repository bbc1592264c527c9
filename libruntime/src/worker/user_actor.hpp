#pragma once

#include <functional>
#include <vector>

#include "core/thread_pool.hpp"
#include "net/network.hpp"
#include "protocol/records.hpp"

namespace troupe::worker {

using call_batch = std::vector<protocol::run_task>;

/// Sends calls to a user's actor. The CAF actor behind it ends once this is gone and its mailbox
/// is empty.
using actor_mailbox = std::function<void(call_batch)>;

/// Makes a CAF actor that passes its batches to `run`, one at a time and in order.
using actor_spawner = std::function<actor_mailbox(std::function<void(call_batch&)> run)>;

/// Its actors run on `threads`, and never on CAF's own, so that a method may block.
actor_spawner make_actor_spawner(net::network& net, thread_pool& threads);

} // namespace troupe::worker
