/// Keeps one task's or actor's `chdir` from the others in its process.
///
/// The program's calls of `chdir` and `fchdir` come here. Each of the worker's threads has a
/// working directory of its own, which is set as it takes up a task. Where the system refuses that,
/// as Docker's default profile does, work in different directories takes turns with the process's.
#pragma once

#include "worker/context.hpp"

namespace troupe::worker {

/// The present directory is the job's from now on. Unless it `confines`, a `chdir` reaches the
/// whole process.
void note_job_directory(bool confines);

/// Puts the calling thread where that task or actor was, or else in the job's directory. With null,
/// the thread needs no directory until the next call.
void enter_directory_of(const context* running);

/// Whether `enter_directory_of` may wait for other work.
bool takes_turns_with_directory();

} // namespace troupe::worker
