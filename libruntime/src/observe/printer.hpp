#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "observe/background_writer.hpp"

namespace troupe::observe {

/// Prints workers' output in the driver, on a thread of its own, so that a stalled terminal or
/// pipe cannot stop the job's messages. Thread-safe.
class printer {
public:
  /// `stream` is 1 or 2. Calls `printed` afterwards, on the printer's thread, with whether the
  /// stream has lost its reader. The process has then had SIGPIPE, as for a print of its own.
  void print(int stream, std::string text, std::function<void(bool closed)> printed);

  /// Waits for what has been handed in so far, and for the log, so that a task's lines come before
  /// whatever the driver prints about its result. Gives up after a second.
  void catch_up();

  /// Waits for everything, then stops the thread.
  void finish() { writer_.finish(); }

  /// The `errno` of the last write to this process's standard output that failed, or zero.
  static int output_problem() { return output_problem_; }

private:
  static inline std::atomic<int> output_problem_ = 0;
  background_writer writer_;
};

} // namespace troupe::observe
