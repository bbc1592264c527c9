/// What the kernel can tell of threads that sleep on the program's own locks.
#pragma once

#include <cstdint>

#include "core/time.hpp"

namespace troupe::worker {

/// The address of the mutex, condition, future or static initialiser for which that thread of this
/// process waits with no timeout, or zero. A wait for a thread's end does not count.
std::uintptr_t lock_awaited_by(int thread);

/// Whether it is in any wait that only another thread can end.
bool awaits_another_thread(int thread);

class idleness_meter {
public:
  /// Whether the process has hardly computed since the last call.
  bool was_idle();

private:
  instant when_ = steady_clock::now();
  std::chrono::nanoseconds used_{};
};

} // namespace troupe::worker
