#include "core/wait_graph.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe {

/// It starts from what waits for nothing, and frees all that this would let go on.
id_set deadlocked(const wait_graph& waits) {
  id_map<std::size_t> lacking;
  id_map<std::vector<object_id>> waiters;
  std::vector<object_id> freed;
  for (const auto& [id, each] : waits) {
    std::size_t idle = 0;
    for (const auto other : each.awaits) {
      if (waits.contains(other))
        waiters[other].push_back(id);
      else
        ++idle;
    }
    if (const auto needed = std::min(each.needed, each.awaits.size()); idle >= needed)
      freed.push_back(id);
    else
      lacking[id] = needed - idle;
  }
  while (!freed.empty()) {
    const auto id = freed.back();
    freed.pop_back();
    for (const auto waiter : waiters[id]) {
      if (const auto found = lacking.find(waiter); found != lacking.end() && --found->second == 0) {
        lacking.erase(found);
        freed.push_back(waiter);
      }
    }
  }
  id_set stuck;
  for (const auto& [id, count] : lacking)
    stuck.insert(id);
  return stuck;
}

std::vector<std::vector<object_id>> cycles_in(const wait_graph& waits, const id_set& stuck) {
  std::vector<std::vector<object_id>> cycles;
  id_set seen;
  for (auto at : stuck) {
    std::vector<object_id> path;
    while (seen.insert(at).second) {
      path.push_back(at);
      at = *std::ranges::find_if(waits.at(at).awaits,
                                 [&](object_id other) { return stuck.contains(other); });
    }
    if (const auto again = std::ranges::find(path, at); again != path.end())
      cycles.emplace_back(again, path.end());
  }
  return cycles;
}

std::string describe_deadlock(const std::vector<holdup>& cycle) {
  constexpr std::size_t most_named = 16;
  std::string text = "is in a deadlock: it";
  for (std::size_t i = 0; i < std::min(cycle.size(), most_named); ++i)
    text += fmt::format("{} {} {}", i > 0 ? ", which" : "",
                        cycle[i].queued ? "is queued behind" : "waits for", cycle[i].by);
  if (cycle.size() > most_named)
    text += fmt::format(", and so on through {} more", cycle.size() - most_named);
  return text;
}

} // namespace troupe
