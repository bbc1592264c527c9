/// Keeps one task's or actor's `chdir` from the others in its process.
///
/// The program's calls of `chdir` and `fchdir` come here. Each of the worker's threads has a
/// working directory of its own, which is set as it takes up a task. Where the system refuses that,
/// as Docker's default profile does, the process's directory is set instead.
#pragma once

#include "worker/context.hpp"

namespace troupe::worker {

/// The present directory is the job's from now on.
void confine_directories();

/// Puts the calling thread where that task or actor was, or else in the job's directory.
void enter_directory_of(const context* running);

} // namespace troupe::worker
