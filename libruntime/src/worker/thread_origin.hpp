/// Tells on whose behalf a thread of the user's works. The program's calls of `pthread_create` come
/// here, so that a thread knows which task or call started it, or started its parent.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ids.hpp"

namespace troupe::worker {

/// One run of some work that may run again.
struct thread_origin {
  task_id call{};
  /// The call, or a rank's gang, and which of its runs this is.
  object_id work{};
  int run = 0;
  /// How many runs had begun in this process, by its beginning or by the thread's.
  std::uint64_t serial = 0;
};

struct context;
thread_origin origin_of(const context& running, task_id call, int attempt, std::uint64_t serial);

/// Call it with the client's lock held.
std::uint64_t next_run_serial();

/// Those of the runs under way that may have given the calling thread its work. That is the one
/// that started it, unless one has begun since, as the thread may be a pool's.
std::vector<thread_origin> possible_employers(std::vector<thread_origin> under_way);

/// The kernel's id of the calling thread.
int own_thread();

} // namespace troupe::worker
