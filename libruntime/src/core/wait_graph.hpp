/// Finds the waits that can never end.
#pragma once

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

} // namespace troupe
