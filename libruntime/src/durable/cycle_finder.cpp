#include "durable/cycle_finder.hpp"

#include "core/wait_graph.hpp"

namespace troupe::durable {

using namespace protocol;

void cycle_finder::add(link_id owner, blocked_call&& said, instant now) {
  const object_id actor{static_cast<std::uint64_t>(owner) + 1,
                        static_cast<std::uint64_t>(said.stay)};
  reports_.insert_or_assign(actor, report{owner, std::move(said), now});
}

std::vector<std::pair<link_id, break_deadlock>> cycle_finder::search(instant now) {
  std::erase_if(reports_,
                [&](const auto& item) { return now - item.second.time > std::chrono::seconds(2); });
  id_map<object_id> callees;
  for (const auto& [actor, each] : reports_)
    for (const auto& call : each.said.queued)
      callees[call.request] = actor;
  // It goes on as soon as any of the actors that it has called does, or has answered already.
  wait_graph waits;
  for (const auto& [actor, each] : reports_)
    for (const auto request : each.said.awaits)
      waits[actor].awaits.push_back(callees[request]);
  std::vector<std::pair<link_id, break_deadlock>> victims;
  for (const auto& cycle : cycles_in(waits, deadlocked(waits))) {
    if (auto found = victim_in(cycle))
      victims.push_back(std::move(*found));
    for (const auto actor : cycle)
      reports_.erase(actor);
  }
  return victims;
}

std::optional<std::pair<link_id, break_deadlock>>
cycle_finder::victim_in(const std::vector<object_id>& cycle) {
  const auto at = [&](std::size_t place) -> const report& {
    return reports_.at(cycle[place % cycle.size()]);
  };
  // At that actor: the call that the one before it waits for.
  const auto awaited = [&](std::size_t place) -> const blocked_call::call& {
    return *std::ranges::find_first_of(at(place).said.queued,
                                       at(place + cycle.size() - 1).said.awaits, {},
                                       &blocked_call::call::request);
  };
  const auto is_queued = [&](std::size_t place) {
    return awaited(place).request != at(place).said.running.request;
  };
  for (std::size_t first = 0; first < cycle.size(); ++first) {
    if (!is_queued(first))
      continue;
    std::vector<holdup> holdups;
    for (auto place = first; place < first + cycle.size(); ++place) {
      if (is_queued(place))
        holdups.push_back({at(place).said.running.name, true});
      holdups.push_back({awaited(place + 1).name});
    }
    return std::pair(at(first).owner, break_deadlock{at(first).said.stay, awaited(first).request,
                                                     describe_deadlock(holdups)});
  }
  return std::nullopt;
}

} // namespace troupe::durable
