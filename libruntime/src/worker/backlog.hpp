#pragma once

#include <cstdint>
#include <vector>

namespace troupe::worker {

class waiter;

/// The unfinished work that one actor has submitted, or all the other code of a process. Guarded by
/// the client's lock.
struct backlog {
  std::uint64_t bytes = 0;
  /// What has been let through beyond the budget.
  std::uint64_t extra = 0;
  std::uint64_t results = 0;
  std::vector<waiter*> submitters;
};

} // namespace troupe::worker
