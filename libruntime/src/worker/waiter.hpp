#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <troupe/detail/handle.hpp>

#include "core/spin.hpp"
#include "core/time.hpp"
#include "protocol/inquiry.hpp"

namespace troupe::worker {

class arrivals;

/// One thread's wait. Unlike a condition variable, it can be marked under a lock and woken after
/// the lock is released, even if the waiter has gone by then.
class waiter {
public:
  /// How many more events it needs. Guarded by the client's lock.
  std::size_t remaining = 1;
  /// In a wait for refs: those, some of which may be ready by now, and what would end it.
  const std::vector<detail::entry*>* awaited = nullptr;
  protocol::reliance on = protocol::reliance::all;
  /// Set if no thread sleeps on this waiter, whose events then go to the collector.
  arrivals* collector = nullptr;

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
