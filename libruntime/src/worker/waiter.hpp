#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/spin.hpp"
#include "core/time.hpp"

namespace troupe::worker {

/// One thread's wait. Unlike a condition variable, it can be marked under a lock and woken after
/// the lock is released, even if the waiter has gone by then.
class waiter {
public:
  /// How many more events it needs. Guarded by the client's lock.
  std::size_t remaining = 1;

  /// Gives the address to pass to `wake`.
  void* mark() {
    marked_.store(1, std::memory_order_release);
    return &marked_;
  }
  static void wake(void* address);

  bool marked() const { return marked_.load(std::memory_order_acquire) != 0; }

  /// May return early.
  void sleep_until(instant deadline, const poller& poll);

private:
  std::atomic<std::uint32_t> marked_ = 0;
};

} // namespace troupe::worker
