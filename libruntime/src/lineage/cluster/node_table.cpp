#include "lineage/cluster/node_table.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// One look at all nodes chooses up to one in this many.
constexpr std::ptrdiff_t share_chosen = 8;

} // namespace

node_index node_table::add(link_id link, node_description about) {
  const auto unused = std::ranges::find(nodes_, false, &node_record::alive);
  const auto index = static_cast<node_index>(unused - nodes_.begin());
  if (unused == nodes_.end())
    nodes_.emplace_back();
  if (about.runs_work) {
    // What a node reports beats the config, which may leave its size to the machine.
    std::erase_if(configured_, [&](const auto& node) { return node.name == about.name; });
    configured_.push_back(about);
  }
  auto& node = nodes_[index];
  node.alive = true;
  node.link = link;
  node.about = std::move(about);
  return by_link_[link] = index;
}

void node_table::remove(node_index node) {
  end_shed(node, true);
  for (auto& other : nodes_)
    if (other.shedding_for == node)
      other.shedding_for.reset();
  by_link_.erase(nodes_[node].link);
  nodes_[node] = {};
}

std::optional<node_index> node_table::index_of(const std::string& name) const {
  for (node_index index = 0; index < nodes_.size(); ++index)
    if (nodes_[index].alive && nodes_[index].about.runs_work && nodes_[index].about.name == name)
      return index;
  return std::nullopt;
}

std::optional<node_index> node_table::next_of_lightest() {
  const auto suits = [this](node_index index) {
    const auto& node = nodes_[index];
    return node.takes_work() && !node.impaired && node.about.total.cpus > 0;
  };
  while (!lightest_.empty() && !suits(lightest_.back()))
    lightest_.pop_back();
  if (lightest_.empty()) {
    std::vector<std::pair<double, node_index>> loads;
    for (node_index index = 0; index < nodes_.size(); ++index)
      if (suits(index))
        loads.emplace_back(nodes_[index].work_for_a_cpu(), index);
    const auto chosen = loads.begin() + (std::ssize(loads) + share_chosen - 1) / share_chosen;
    std::partial_sort(loads.begin(), chosen, loads.end());
    // None that would still be heavier than the lightest once that had one more.
    for (auto next = chosen; next != loads.begin();)
      if (--next; next->first < nodes_[loads.front().second].work_for_a_cpu(1))
        lightest_.push_back(next->second);
  }
  if (lightest_.empty())
    return std::nullopt;
  const auto next = lightest_.back();
  lightest_.pop_back();
  return next;
}

std::optional<node_index> node_table::choose(const task_settings& options, const locality& inputs) {
  if (std::ssize(nodes_) > share_chosen && inputs.empty() && options.node.empty() &&
      options.needs.cpus <= 1 && !needs_devices(options.needs))
    if (const auto light = next_of_lightest())
      return light;
  std::optional<node_index> best;
  std::tuple<bool, bool, bool, bool, std::int64_t, double> best_cost;
  for (node_index index = 0; index < nodes_.size(); ++index) {
    const auto& node = nodes_[index];
    if (!node.takes_work() || !fits(options.needs, node.about.total))
      continue;
    const bool preferred = node.about.name == options.node;
    if (preferred && !node.impaired)
      return index;
    bool crowded = false;
    if (needs_devices(options.needs)) {
      auto room = node.about.total;
      room -= node.usage.reserved;
      crowded = !devices_fit(options.needs, room -= node.promised);
    }
    const auto here = inputs.find(index);
    // A node without CPUs, such as a head, is meant to be left alone.
    const std::tuple cost{node.impaired,
                          !preferred,
                          crowded,
                          node.about.total.cpus == 0,
                          here == inputs.end() ? 0 : -static_cast<std::int64_t>(here->second),
                          node.work_for_a_cpu()};
    if (!best || cost < best_cost) {
      best = index;
      best_cost = cost;
    }
  }
  return best;
}

bool node_table::has_room_for(const resources& needs) const {
  return std::ranges::any_of(nodes_, [&](const node_record& node) {
    auto room = node.about.total;
    return node.takes_work() && fits(needs, room) && devices_fit(needs, room -= node.promised);
  });
}

std::optional<node_index> node_table::last_resort(const resources& needs) const {
  for (node_index index = 0; index < nodes_.size(); ++index)
    if (nodes_[index].is_draining() && fits(needs, nodes_[index].about.total))
      return index;
  return std::nullopt;
}

void node_table::occupy(node_index node, const task_settings& work) {
  ++nodes_[node].occupants;
  if (needs_devices(work.needs))
    nodes_[node].promised += work.needs;
  if (work.slot.allocation != object_id{})
    ++nodes_[node].occupants_of_share[work.slot.allocation];
}

void node_table::vacate(node_index node, const task_settings& work) {
  --nodes_[node].occupants;
  if (needs_devices(work.needs))
    nodes_[node].promised -= work.needs;
  if (auto& inside = nodes_[node].occupants_of_share;
      work.slot.allocation != object_id{} && --inside.at(work.slot.allocation) == 0)
    inside.erase(work.slot.allocation);
}

std::optional<std::string> node_table::why_never(const resources& needs) const {
  const auto some_node_has = [&](const resources& wanted) {
    return std::ranges::any_of(configured_, [&](auto& node) { return fits(wanted, node.total); });
  };
  // A cluster without a CPU is one whose nodes have yet to join.
  if (some_node_has(needs) || !some_node_has({.cpus = 1}))
    return std::nullopt;
  std::optional<std::string> reason;
  const auto compare = [&](const std::string& wanted,
                           const std::function<int(const resources&)>& amount) {
    const auto largest =
        std::ranges::max_element(configured_, {}, [&](auto& node) { return amount(node.total); });
    if (!reason && largest != configured_.end() && amount(largest->total) < amount(needs))
      reason = fmt::format("needs {}, but the largest node ({}) has {}", wanted, largest->name,
                           amount(largest->total));
  };
  compare(counted(needs.gpus, "gpu"), &resources::gpus);
  compare(counted(needs.cpus, "cpu"), &resources::cpus);
  for (const auto& item : needs.custom)
    compare(fmt::format("{} of resource {}", item.second, quoted_text(item.first)),
            [&](const resources& all) { return amount_of(all, item.first); });
  return reason.value_or("needs " + describe(needs) + ", but no one node has all of that");
}

bool node_table::is_configured(const std::string& name) const {
  return std::ranges::any_of(configured_, [&](const auto& node) { return node.name == name; });
}

std::vector<node_description> node_table::working() const {
  std::vector<node_description> found;
  for (const auto& node : nodes_)
    if (node.alive && node.about.runs_work)
      found.push_back(node.about);
  std::ranges::sort(found, {}, &node_description::name);
  return found;
}

void node_table::balance() {
  lightest_.clear();
  // This runs for every batch, so it must not pair each node with each while all are busy.
  std::vector<node_index> with_queues;
  bool any_in_need = false;
  for (node_index index = 0; index < nodes_.size(); ++index) {
    if (const auto& node = nodes_[index]; node.load.queued > 0 && !node.shedding_for) {
      with_queues.push_back(index);
      any_in_need = any_in_need || node.wants_relief();
    }
  }
  for (node_index index = 0; index < nodes_.size() && !with_queues.empty(); ++index) {
    auto& thief = nodes_[index];
    if ((thief.load.free.cpus <= 0 && !any_in_need) || !thief.takes_work() || thief.impaired ||
        thief.stealing || thief.assigned != thief.load.received)
      continue;
    node_record* victim = nullptr;
    for (const auto other : with_queues) {
      auto& node = nodes_[other];
      if (other != index && !node.shedding_for &&
          (thief.load.free.cpus > 0 || node.wants_relief()) &&
          node.load.queued > (victim != nullptr ? victim->load.queued : 0) &&
          std::ranges::find(thief.tried, other) == thief.tried.end())
        victim = &node;
    }
    if (victim == nullptr)
      continue;
    thief.stealing = true;
    victim->shedding_for = index;
    victim->out.add(shed{victim->wants_relief() ? thief.about.total : thief.load.free});
  }
}

std::optional<node_index> node_table::end_shed(node_index victim, bool got_any) {
  const auto thief = std::exchange(nodes_[victim].shedding_for, std::nullopt);
  if (thief) {
    nodes_[*thief].stealing = false;
    if (!got_any)
      nodes_[*thief].tried.push_back(victim);
  }
  return thief;
}

void node_table::forget_refusals() {
  for (auto& node : nodes_)
    node.tried.clear();
}

} // namespace troupe::lineage
