/// Tells a thread that user code has started which task or call started it, or started its parent.
#pragma once

#include <pthread.h>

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

using thread_creator = int (*)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

/// Calls `create`, so that the new thread inherits the calling one's origin.
int create_with_origin(thread_creator create, pthread_t* made, const pthread_attr_t* options,
                       void* (*start)(void*), void* given);

} // namespace troupe::worker
