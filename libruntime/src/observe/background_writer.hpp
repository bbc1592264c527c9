#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "core/thread_pool.hpp"

namespace troupe::observe {

/// Makes writes in order on a thread of its own, so that a stalled terminal, pipe or disk holds up
/// nobody for long. Thread-safe.
class background_writer {
public:
  void run(std::function<void()> write);

  /// Waits for what has been handed in so far, but no longer than `patience`.
  void catch_up(std::chrono::milliseconds patience);

  /// Waits for everything, then stops the thread.
  void finish();

private:
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> written_ = 0;
  /// The last count given up on, so that a stall costs one wait and not one for each caller.
  std::atomic<std::uint64_t> stalled_at_ = UINT64_MAX;
  std::mutex mutex_;
  std::condition_variable progress_;
  thread_pool thread_{{.most_threads = 1}};
};

} // namespace troupe::observe
