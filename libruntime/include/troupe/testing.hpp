/// For your own tests: kills the job's worker processes, as a crash would, to show that your code
/// survives that. Call these in the driver. Each returns once the processes are dead.
#pragma once

#include <troupe/actor.hpp>
#include <troupe/ref.hpp>

namespace troupe {

namespace detail {
bool kill_worker_of(const handle& target, const char* what);
}

namespace testing {

/// Waits until the actor is serving, and kills its process, with any other actors there. False if
/// it has ended. Throws `error` for a detached actor.
template <class T> bool kill(const actor<T>& target) {
  return detail::kill_worker_of(detail::access::target(target), "actor handle");
}

/// Waits until the task or call has started, and kills its process. False if it finishes first.
template <class T> bool kill(const ref<T>& target) {
  return detail::kill_worker_of(detail::access::target(target), "ref");
}

/// Kills all of the job's workers that have started, on every node, and says how many there were.
int kill_workers();

} // namespace testing
} // namespace troupe
