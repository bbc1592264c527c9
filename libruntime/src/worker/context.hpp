#pragma once

#include <atomic>
#include <cstdint>

#include "core/ids.hpp"
#include "protocol/worker_setup.hpp"
#include "worker/waiter.hpp"

namespace troupe::worker {

/// The task or actor that a thread is running.
struct context {
  /// Its parent is the task or actor itself.
  id_source children;
  std::uint32_t depth = 0;
  int attempt = 0;
  bool is_actor = false;
  /// Its plain children may queue in this process.
  bool may_keep = false;
  bool exit_requested = false;
  std::atomic<bool> cancelled = false;

  // Guarded by the client's lock.
  waiter* waiting = nullptr;
  protocol::blame_page::slot* slot = nullptr;
};

/// Null in the driver, and on threads that user code starts.
inline thread_local context* current_context = nullptr;

} // namespace troupe::worker
