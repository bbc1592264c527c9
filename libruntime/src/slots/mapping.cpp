#include "slots/mapping.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::slots {
namespace {

using protocol::slot_wish;

/// How many more slots a node has, and how many if it is oversubscribed.
struct room {
  const std::string* node;
  int free;
  int most;
};

using measure = int room::*;

int times_fitting(int each, int left) {
  return each == 0 ? limits::slots : std::clamp(left / each, 0, limits::slots);
}

room room_in(const account& all, const resources& each, const host& listed, bool avoids_busy) {
  auto left = all.node.total;
  left.cpus = listed.slots.value_or(left.cpus);
  left -= all.taken;
  if (avoids_busy)
    left -= all.busy;
  int most = fits(each, all.node.total) ? times_fitting(each.gpus, left.gpus) : 0;
  for (const auto& [name, amount] : each.custom)
    most = std::min(most, times_fitting(amount, amount_of(left, name)));
  for (const auto ceiling : {all.node.max_slots, listed.max_slots})
    if (ceiling)
      most = std::clamp(*ceiling - all.slots_taken, 0, most);
  return {&all.node.name, std::min(most, times_fitting(each.cpus, left.cpus)), most};
}

std::vector<room> rooms_for(const slot_wish& wish, const std::vector<account>& nodes,
                            bool avoids_busy) {
  std::vector<room> rooms;
  if (wish.hosts.empty()) {
    rooms.reserve(nodes.size());
    for (const auto& each : nodes)
      rooms.push_back(room_in(each, wish.each, {}, avoids_busy));
    return rooms;
  }
  std::map<std::string_view, const account*> by_name;
  for (const auto& each : nodes)
    by_name[each.node.name] = &each;
  for (const auto& listed : wish.hosts)
    if (const auto found = by_name.extract(listed.name))
      rooms.push_back(room_in(*found.mapped(), wish.each, listed, avoids_busy));
  return rooms;
}

std::int64_t sum_of(const std::vector<room>& rooms, measure size) {
  return std::accumulate(rooms.begin(), rooms.end(), std::int64_t{0},
                         [&](auto sum, const room& each) { return sum + each.*size; });
}

/// The first nodes that have room, or if those have too little the largest. In their own order.
std::vector<room> choose_nodes(const slot_wish& wish, std::vector<room> rooms, measure size) {
  std::erase_if(rooms, [&](const room& each) { return each.*size == 0; });
  if (wish.nodes == 0 || std::ssize(rooms) <= wish.nodes)
    return rooms;
  std::vector chosen(rooms.begin(), rooms.begin() + wish.nodes);
  if (sum_of(chosen, size) >= wish.slots)
    return chosen;
  std::vector<std::size_t> places(rooms.size());
  std::iota(places.begin(), places.end(), 0);
  std::stable_sort(places.begin(), places.end(),
                   [&](auto a, auto b) { return rooms[a].*size > rooms[b].*size; });
  places.resize(chosen.size());
  std::sort(places.begin(), places.end());
  std::transform(places.begin(), places.end(), chosen.begin(), [&](auto at) { return rooms[at]; });
  return chosen;
}

/// Gives `count` places in `left`, taking each in turn for as long as it has any.
std::vector<std::size_t> deal(std::vector<int> left, int count) {
  std::vector<std::size_t> open(left.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<std::size_t> dealt;
  while (std::ssize(dealt) < count) {
    std::erase_if(open, [&](std::size_t at) { return left[at]-- == 0; });
    dealt.insert(dealt.end(), open.begin(), open.end());
  }
  dealt.resize(static_cast<std::size_t>(count));
  return dealt;
}

/// Gives the node of each of `count` slots. The rooms must hold that many, measured by `size`.
std::vector<std::string> spread(const slot_wish& wish, const std::vector<room>& rooms, int count,
                                measure size) {
  std::vector<std::string> nodes;
  nodes.reserve(static_cast<std::size_t>(count));
  std::vector<int> left(rooms.size());
  std::transform(rooms.begin(), rooms.end(), left.begin(), [&](auto& each) { return each.*size; });
  if (wish.order == map_by::node) {
    for (const auto at : deal(left, count))
      nodes.push_back(*rooms[at].node);
    return nodes;
  }
  // A count of nodes asks that each has a slot.
  std::vector<int> counts(rooms.size(), wish.nodes > 0 ? 1 : 0);
  count -= wish.nodes;
  for (std::size_t at = 0; at < rooms.size(); ++at) {
    const int more = std::clamp(rooms[at].free - counts[at], 0, count);
    counts[at] += more;
    left[at] -= counts[at];
    count -= more;
  }
  for (const auto at : deal(left, count))
    ++counts[at];
  for (std::size_t at = 0; at < rooms.size(); ++at)
    nodes.insert(nodes.end(), static_cast<std::size_t>(counts[at]), *rooms[at].node);
  return nodes;
}

slot_map map_within(const slot_wish& wish, const std::vector<room>& all, measure size) {
  const auto rooms = choose_nodes(wish, all, size);
  const auto have = sum_of(rooms, size);
  const auto count = wish.slots > 0 ? wish.slots : std::max<std::int64_t>(have, 1);
  const auto kind = wish.each == slot_wish{}.each ? "" : " of " + describe(wish.each);
  if (std::ssize(rooms) < wish.nodes)
    return {{},
            fmt::format("needs {} with a slot{}, and finds {}", counted(wish.nodes, "node"), kind,
                        rooms.size())};
  if (have < count)
    return {{},
            fmt::format("needs {}{}{}, and finds {}{}", counted(count, "slot"), kind,
                        wish.nodes > 0 ? " on " + counted(wish.nodes, "node") : "", have,
                        size == &room::most ? " within max_slots and the nodes' resources" : "")};
  if (count > limits::slots)
    return {{}, fmt::format("would be over the limit of {} slots", limits::slots)};
  return {spread(wish, rooms, static_cast<int>(count), size)};
}

} // namespace

slot_map map_slots(const slot_wish& wish, const std::vector<account>& nodes) {
  if (wish.slots > 0 && wish.hosts.empty())
    if (auto calm = map_within(wish, rooms_for(wish, nodes, true), &room::free);
        calm.problem.empty())
      return calm;
  const auto rooms = rooms_for(wish, nodes, false);
  auto plain = map_within(wish, rooms, &room::free);
  return plain.problem.empty() || !wish.oversubscribe || wish.slots == 0
             ? plain
             : map_within(wish, rooms, &room::most);
}

slot_map map_when_idle(const slot_wish& wish,
                       const std::vector<protocol::node_description>& nodes) {
  std::vector<account> idle;
  idle.reserve(nodes.size());
  for (const auto& each : nodes)
    idle.push_back({each});
  return map_slots(wish, idle);
}

} // namespace troupe::slots
