/// Tells a thread that user code has started which task or call started it, or started its parent.
/// The program's calls of `pthread_create` come here for that.
#pragma once

#include "core/ids.hpp"

namespace troupe::worker {

/// One run of some work that may run again.
struct thread_origin {
  /// Zero if the thread has no such origin. It may have ended since.
  task_id call{};
  /// The call, or a rank's gang, and which of its runs this is.
  object_id work{};
  int run = 0;
};

thread_origin origin_of_thread();

/// The kernel's id of the calling thread.
int own_thread();

} // namespace troupe::worker
