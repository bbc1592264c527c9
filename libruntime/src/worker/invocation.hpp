#pragma once

#include <vector>

#include "worker/client.hpp"

namespace troupe::worker {

/// What a run came to. Keep it until `done` is sent, and destroy it without the client's lock.
struct outcome {
  packed_value result;
  /// The refs inside the result, and those that linger.
  std::vector<handle> handles;
  /// Whether the function was reached: if not, one of its inputs could not be read.
  bool ran = false;
  /// Of the result, for a call that ran and may be replayed. Otherwise zero.
  std::uint64_t digest = 0;
  protocol::timing took{};
  instant started{};
  instant ended{};
  /// If set, it has only come to a `co_await` of that ref, and nothing else here counts.
  entry* awaits = nullptr;
};

/// Runs a task, constructor or method on the calling thread as `running`, without the client's
/// lock. Whatever it throws becomes its result. `self` is the actor's state. A coroutine that
/// waits is resumed by a further call with the same arguments.
outcome invoke(client& owner, const protocol::run_task& order, context& running, void*& self);

/// Describes the exception being handled. `started` is false if user code had not been reached.
protocol::failure thrown_by(const protocol::task_spec& spec, const std::string& node, bool started);

/// A child that a task has forked ends where the task does, as it has no `main` to return to.
[[noreturn]] void end_forked_child(int status);

} // namespace troupe::worker
