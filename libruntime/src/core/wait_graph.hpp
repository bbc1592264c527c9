/// Finds the waits that can never end.
#pragma once

#include <string>
#include <vector>

#include "core/ids.hpp"

namespace troupe {

/// It ends once `needed` of `awaits` have.
struct wait_for {
  std::vector<object_id> awaits;
  std::size_t needed = 1;
};

/// Whatever has no entry waits for nothing.
using wait_graph = id_map<wait_for>;

id_set deadlocked(const wait_graph& waits);

/// Cycles of `stuck` ids that share none, in each of which every id waits for the next.
std::vector<std::vector<object_id>> cycles_in(const wait_graph& waits, const id_set& stuck);

/// What a task or call of a cycle is held up by.
struct holdup {
  std::string by;
  /// It has not started, and is behind that call at their actor.
  bool queued = false;
};

/// Continues a sentence about the task or call at which the cycle begins and ends.
std::string describe_deadlock(const std::vector<holdup>& cycle);

} // namespace troupe
