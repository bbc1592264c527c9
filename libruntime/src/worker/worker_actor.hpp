#pragma once

#include <functional>
#include <memory>

#include "net/network.hpp"
#include "worker/client.hpp"
#include "worker/executor.hpp"

namespace troupe::worker {

/// What a worker has that the driver has not.
struct worker_role {
  executor& tasks;
  /// Asked twice a second: whether the node's process lives.
  std::function<bool()> node_lives;
  /// Both end the worker.
  std::function<void()> node_lost;
  std::function<void()> end_cancelled;
};

/// Starts the actor that carries a client's records to and from the scheduler at `node`.
void start_worker_actor(net::network& net, link_id node, std::shared_ptr<client> owner,
                        std::optional<worker_role> role);

/// Sends what the client has gathered. Call it on the network's thread.
void flush_client(net::network& net, link_id node, client& owner);

} // namespace troupe::worker
