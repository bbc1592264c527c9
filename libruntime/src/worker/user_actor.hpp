#pragma once

#include <functional>
#include <vector>

#include "core/thread_pool.hpp"
#include "net/network.hpp"
#include "protocol/records.hpp"

namespace troupe::worker {

struct call_batch {
  /// Two threads may send batches to one actor, which runs them in the order of these.
  std::uint64_t number = 0;
  /// With none, a method that is suspended goes on.
  std::vector<protocol::run_task> calls;
};

/// Sends calls to a user's actor. The CAF actor behind it ends once this is gone and its mailbox
/// is empty.
using actor_mailbox = std::function<void(call_batch)>;

/// Makes a CAF actor that passes its batches to `run`, one at a time.
using actor_spawner = std::function<actor_mailbox(std::function<void(call_batch&)> run)>;

/// Its actors run on `threads`, and never on CAF's own, so that a method may block.
actor_spawner make_actor_spawner(net::network& net, thread_pool& threads);

} // namespace troupe::worker
