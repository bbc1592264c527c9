#pragma once

#include <functional>

#include "core/thread_pool.hpp"
#include "net/network.hpp"

namespace troupe::worker {

/// Has a user's actor run the calls in its inbox.
struct take_turn {
  /// It is sent at the end of another actor's turn, and is to follow on that one's thread.
  bool on_this_thread = false;
};

/// The CAF actor behind it ends once this is gone and its mailbox is empty.
using actor_mailbox = std::function<void(take_turn)>;

/// Makes a CAF actor that calls `run` for each message.
using actor_spawner = std::function<actor_mailbox(std::function<void()> run)>;

/// Its actors run on `threads`, and never on CAF's own, so that a method may block.
actor_spawner make_actor_spawner(net::network& net, thread_pool& threads);

} // namespace troupe::worker
