#pragma once

#include <vector>

#include "worker/client.hpp"

namespace troupe::worker {

/// What a run came to. Keep it until `done` is sent, and destroy it without the client's lock.
struct outcome {
  packed_value result;
  /// The refs inside the result.
  std::vector<handle> handles;
};

/// Runs a task, constructor or method on the calling thread as `running`, without the client's
/// lock. Whatever it throws becomes its result. `self` is the actor's state.
outcome invoke(client& owner, const protocol::run_task& order, context& running, void*& self);

} // namespace troupe::worker
