#pragma once

#include <future>
#include <memory>

#include "net/network.hpp"

namespace troupe::net {

/// Runs `action` on the network's thread, from another, and gives its result. Call it only before
/// the network stops.
template <class Action> auto await(network& net, Action action) {
  const auto task = std::make_shared<std::packaged_task<decltype(action())()>>(std::move(action));
  auto result = task->get_future();
  net.post([task] { (*task)(); });
  return result.get();
}

} // namespace troupe::net
