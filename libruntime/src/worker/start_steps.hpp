/// What `share` and `on_worker_start` have a worker do before its first task.
#pragma once

#include "worker/client.hpp"

namespace troupe::worker {

/// Runs one on the calling thread. Throws `error` if it does.
void take_start_step(client& owner, const protocol::start_step& step);

/// Asks the tracker for the job's steps, and takes them.
void take_start_steps(client& owner);

/// A step with its inputs' bytes, for another job of the same executable.
struct copied_step {
  function_id function = no_function;
  /// Shows whether the executable is the same.
  std::string name{};
  std::vector<std::string> inputs{};
};

/// Those of this job. Throws `error` if one holds a ref or a handle.
std::vector<copied_step> copy_start_steps(client& owner);
/// Gives them to the workers that this job starts from now on. Throws `error`.
void adopt_start_steps(client& owner, const std::vector<copied_step>& steps);

} // namespace troupe::worker
