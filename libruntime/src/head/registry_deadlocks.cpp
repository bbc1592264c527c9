// Cycles of waits among detached actors, which no one tracker can see.
#include "head/registry.hpp"

#include <fmt/format.h>

#include "core/wait_graph.hpp"

namespace troupe::head {

using namespace protocol;

void registry::on(link_id from, blocked_call&& record) {
  auto* const reporter = actor_on(from);
  if (reporter == nullptr)
    return;
  reporter->second.blocked = std::move(record);
  wait_graph waits;
  for (std::vector left{reporter->first}; !left.empty();) {
    const auto found = actors_.find(left.back());
    left.pop_back();
    if (found == actors_.end() || !found->second.blocked || waits.contains(found->first))
      continue;
    // It goes on as soon as any of the actors that it has called does, or has answered already.
    auto& awaits = waits[found->first].awaits;
    for (const auto request : found->second.blocked->requests) {
      const auto* open = callers_.find(request);
      awaits.push_back(open != nullptr && !open->result ? open->actor : actor_id{});
    }
    left.insert(left.end(), awaits.begin(), awaits.end());
  }
  for (const auto& each : cycles_in(waits, deadlocked(waits)))
    break_cycle(each);
}

void registry::break_cycle(const std::vector<actor_id>& cycle) {
  const auto at = [&](std::size_t place) -> actor& {
    return actors_.at(cycle[place % cycle.size()]);
  };
  const auto name_of = [](const actor& owner, std::uint64_t position) {
    const auto call = owner.calls.find(position);
    return call != owner.calls.end()
               ? subject_of(call->second.call.kind, no_function, call->second.call.code.shown)
               : subject_of(task_kind::construct, no_function, owner.about.constructor.code.shown);
  };
  // For each actor, the position of the call that the one before it waits for.
  std::vector<std::uint64_t> awaited(cycle.size());
  for (std::size_t i = 0; i < cycle.size(); ++i)
    for (const auto request : at(i + cycle.size() - 1).blocked->requests)
      if (const auto* open = callers_.find(request); open->actor == cycle[i])
        awaited[i] = open->position;
  for (std::size_t first = 0; first < cycle.size(); ++first) {
    if (awaited[first] == at(first).blocked->position)
      continue;
    std::vector<holdup> holdups;
    for (auto i = first; i < first + cycle.size(); ++i) {
      if (const auto running = at(i).blocked->position; awaited[i % cycle.size()] != running)
        holdups.push_back({name_of(at(i), running), true});
      holdups.push_back({name_of(at(i + 1), awaited[(i + 1) % cycle.size()])});
    }
    next_.news[at(first).driver.value()].add(
        break_deadlock{awaited[first], describe_deadlock(holdups)});
    return at(first).blocked.reset();
  }
}

} // namespace troupe::head
