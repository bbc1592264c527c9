/// The cores that a program was given, whatever its threads have since been bound to.
#pragma once

#include <sched.h>

namespace troupe {

/// Call before `main`.
void note_given_cores();

/// Has the kernel move the calling thread to another of its cores, if it has one.
void leave_core(int present);

/// While it lives, the calling thread may run on all the cores that the program was given. Threads
/// and processes that start meanwhile inherit that affinity.
class on_given_cores {
public:
  on_given_cores();
  on_given_cores(const on_given_cores&) = delete;
  on_given_cores& operator=(const on_given_cores&) = delete;
  ~on_given_cores();

private:
  cpu_set_t before_{};
  bool widened_ = false;
};

} // namespace troupe
