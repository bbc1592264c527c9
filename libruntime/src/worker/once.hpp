/// What must wait until the tracker has all that led up to it, as no crash can undo it.
#pragma once

#include "worker/client.hpp"

namespace troupe::worker {

/// As `troupe::once`.
detail::pinned_bytes run_once(client& owner,
                              const std::function<void(const detail::result_sink&)>& effect);

/// Throws `error` on a thread that a task or method has started, which has no steps of its own.
void require_own_thread(const char* what);

/// Waits until the calling task or call, and all that it has seen, would outlast its node.
void await_commit(client& owner);

/// The same, for one that is about to use a service outside its job. It does nothing in a driver.
void leave_job();

} // namespace troupe::worker
