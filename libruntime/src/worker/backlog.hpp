#pragma once

#include <cstdint>
#include <vector>

namespace troupe::worker {

class waiter;

/// The unfinished work that one actor has submitted, or all the other code of a process. Guarded by
/// the client's lock.
struct backlog {
  /// Roughly what an unfinished task costs its node and its tracker, besides its arguments.
  static constexpr std::uint64_t bytes_for_each = 512;

  std::uint64_t bytes = 0;
  /// What has been let through beyond the budget.
  std::uint64_t extra = 0;
  std::uint64_t results = 0;
  std::vector<waiter*> submitters;
};

} // namespace troupe::worker
