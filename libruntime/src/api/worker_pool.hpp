/// A worker pool keeps a data worker on every node. Each job has one for its own reads. On a
/// cluster, a named data job and a published dataset each have a detached one, which keeps its
/// executable.
#pragma once

#include <atomic>
#include <string>

namespace troupe::data {

struct pool_name {
  /// Empty for the job's own.
  std::string shared{};
  /// It stays while nobody reads.
  bool kept = false;
  /// Whether this executable has the code that its workers need.
  bool may_start = true;
};

/// Finds or starts the pool, and gives its name at the dispatcher once its workers have registered
/// or the wait for them has timed out. Throws `error`.
/// It gives nothing soon after `stop` is set.
std::string start_pool(const pool_name& which, const std::atomic<bool>* stop = nullptr);

/// Stops a shared one, if it exists.
void stop_pool(const pool_name& which);

} // namespace troupe::data
