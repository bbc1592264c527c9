/// The cores that a program was given, whatever its threads have since been bound to.
#pragma once

#include <sched.h>

namespace troupe {

/// Call before `main`.
void note_given_cores();

/// Lets the calling thread run on all of those cores while it lives. The threads and processes that
/// it starts meanwhile keep that.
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
