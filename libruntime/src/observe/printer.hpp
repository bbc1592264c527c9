#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "core/thread_pool.hpp"

namespace troupe::observe {

/// Prints workers' output in the driver, on a thread of its own, so that a stalled terminal or
/// pipe cannot stop the job's messages. Thread-safe.
class printer {
public:
  /// `stream` is 1 or 2. Calls `printed` afterwards, on the printer's thread, with whether the
  /// stream has lost its reader. The process has then had SIGPIPE, as for a print of its own.
  void print(int stream, std::string text, std::function<void(bool closed)> printed);

  /// Waits for what has been handed in so far, so that a task's lines come before whatever the
  /// driver prints about its result. Gives up after a second.
  void catch_up();

  /// Waits for everything, then stops the thread.
  void finish();

  /// The `errno` of the last write to this process's standard output that failed, or zero.
  static int output_problem() { return output_problem_; }

private:
  static inline std::atomic<int> output_problem_ = 0;
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> printed_ = 0;
  /// The last count given up on, so that a stall costs one wait and not one for each result.
  std::atomic<std::uint64_t> stalled_at_ = UINT64_MAX;
  std::mutex mutex_;
  std::condition_variable progress_;
  thread_pool thread_{{.most_threads = 1}};
};

} // namespace troupe::observe
