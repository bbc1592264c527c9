#include "lineage/cluster/allocations.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// An allocation that does not wait still allows for slots being freed, and for short tasks.
constexpr auto brief_asking = 1s;
constexpr auto brief_clearing = 3s;
constexpr std::uint32_t brief_rounds = 3;

} // namespace

void allocations::begin(object_id id, slot_wish wish) {
  const auto refuse = [&](std::string why) { outcomes_.push_back({id, {{}, std::move(why)}}); };
  for (const auto& each : wish.hosts)
    if (!nodes_.is_configured(each.name))
      return refuse("names " + quoted_text(each.name) + ", which is not a node of the cluster");
  if (auto now = why_not_live(wish); !now.empty()) {
    auto least = wish;
    least.slots = std::max({wish.slots, wish.nodes, 1});
    // A cluster without a CPU is one whose nodes have yet to join.
    if (!wish.wait || (!slots::map_when_idle(least, nodes_.configured()).problem.empty() &&
                       slots::map_when_idle({.slots = 1}, nodes_.configured()).problem.empty()))
      return refuse(std::move(now));
  }
  records_.emplace(id, record{std::move(wish), now_});
  unready_.push_back(id);
  asking_due_ = true;
}

std::string allocations::why_not_live(const slot_wish& wish) const {
  auto live = nodes_.working();
  std::erase_if(live, [](const auto& each) { return each.drain != 0; });
  const auto problem = slots::map_when_idle(wish, live).problem;
  return problem.empty() ? "" : problem + " on the nodes that are up";
}

void allocations::release(object_id id) {
  of_earlier_runs_.erase(id);
  const auto found = records_.find(id);
  if (found == records_.end())
    return;
  back_off(id, found->second, {});
  records_.erase(found);
  std::erase(unready_, id);
  asking_due_ = asking_due_ || !head_.link();
}

void allocations::back_off(object_id id, record& holder, std::string problem) {
  for (const auto& [name, each] : std::exchange(holder.parts, {}))
    nodes_[each.node].out.add(drop_share{id});
  declare(id, holder);
  holder.at = phase::resting;
  holder.problem = std::move(problem);
  ++holder.round;
}

void allocations::declare(object_id id, const record& holder) {
  if (!head_.link())
    return;
  have_slots news{id, holder.wish.each};
  for (const auto& [name, each] : holder.parts)
    news.counts[name] = each.slots;
  head_.out.add(news);
}

void allocations::head_changed() {
  for (const auto& [id, each] : records_)
    if (!each.parts.empty())
      declare(id, each);
  asking_due_ = true;
}

std::vector<slots::account> allocations::accounts() const {
  std::map<std::string, slots::account> by_name;
  for (const auto& node : nodes_.all()) {
    if (node.takes_work()) {
      const auto& usage = node.usage;
      auto& added =
          by_name[node.about.name] = {node.about, usage.held, usage.reserved_slots, usage.busy};
      added.taken += usage.reserved;
    }
  }
  for (const auto& [id, holder] : records_)
    for (const auto& [name, each] : holder.parts)
      if (const auto found = by_name.find(name); found != by_name.end())
        found->second.take(each.slots, holder.wish.each);
  std::vector<slots::account> all;
  all.reserve(by_name.size());
  for (auto& [name, each] : by_name)
    all.push_back(std::move(each));
  return all;
}

void allocations::ask() {
  if (!std::exchange(asking_due_, false))
    return;
  for (const auto id : std::vector(unready_))
    if (auto& each = records_.at(id); each.at == phase::asking)
      ask(id, each);
}

void allocations::ask(object_id id, record& asker) {
  if (!head_.link()) {
    auto found = slots::map_slots(asker.wish, accounts());
    return on(slots_answer{id, asker.round, std::move(found.nodes), std::move(found.problem)});
  }
  want_slots request{id, asker.round, asker.wish};
  for (const auto& node : nodes_.all())
    if (node.takes_work())
      request.offers[node.about.name] = {node.usage.held, node.usage.busy};
  head_.out.add(request);
}

void allocations::on(const slots_answer& answer) {
  const auto found = records_.find(answer.id);
  if (found == records_.end() || found->second.round != answer.round ||
      found->second.at != phase::asking)
    return;
  if (answer.nodes.empty()) {
    found->second.problem = answer.problem + " free";
  } else if (found->second.wish.preview) {
    outcomes_.push_back({answer.id, {answer.nodes}});
    release(answer.id);
  } else {
    claim(answer.id, found->second, answer.nodes);
  }
}

void allocations::claim(object_id id, record& claimant, std::vector<std::string> nodes) {
  std::map<std::string, part> parts;
  for (const auto& name : nodes)
    ++parts[name].slots;
  for (auto& [name, each] : parts) {
    const auto node = nodes_.index_of(name);
    if (!node)
      return back_off(id, claimant, "was given node " + name + ", which is lost");
    each.node = *node;
  }
  const auto& wish = claimant.wish;
  std::map<std::string, std::optional<int>> listed;
  for (const auto& each : wish.hosts)
    listed[each.name] = each.slots;
  for (const auto& [name, each] : parts)
    nodes_[each.node].out.add(
        hold_share{id, claimant.round, each.slots, wish.each, wish.oversubscribe, listed[name]});
  claimant.nodes = std::move(nodes);
  claimant.parts = std::move(parts);
  claimant.at = phase::clearing;
  claimant.since = now_;
}

void allocations::on(node_index from, const share_news& news) {
  const auto found = records_.find(news.id);
  if (found == records_.end() || found->second.round != news.round)
    return;
  auto& holder = found->second;
  const auto& name = nodes_.name_of(from);
  if (!news.problem.empty())
    return back_off(news.id, holder,
                    fmt::format("cannot have its slots on node {}, as {}", name, news.problem));
  holder.parts.at(name).ready = true;
  if (!std::ranges::all_of(holder.parts, [](const auto& each) { return each.second.ready; }))
    return;
  holder.at = phase::ready;
  std::erase(unready_, news.id);
  outcomes_.push_back({news.id, {holder.nodes}});
}

void allocations::node_lost(node_index node) {
  const auto is_there = [&](const auto& each) { return each.second.node == node; };
  for (auto& [id, holder] : records_) {
    if (std::erase_if(holder.parts, is_there) == 0)
      continue;
    if (holder.at == phase::ready)
      declare(id, holder);
    else
      back_off(id, holder, "was given node " + nodes_.name_of(node) + ", which is lost");
  }
}

std::string allocations::describe_wait(object_id id) const {
  const auto& waiter = records_.at(id);
  if (waiter.at != phase::clearing)
    return waiter.problem;
  const auto slow =
      std::ranges::find_if(waiter.parts, [](auto& each) { return !each.second.ready; });
  return "needs slots that running work has on node " + slow->first;
}

void allocations::tick() {
  for (const auto id : std::vector(unready_)) {
    auto& each = records_.at(id);
    const std::chrono::nanoseconds timeout(each.wish.timeout_ns);
    std::string verdict;
    if (const auto problem = why_not_live(each.wish); problem.empty())
      each.last_possible = now_;
    else if (now_ - each.last_possible >= limits::placement_wait)
      verdict = fmt::format("{}, after {} s", problem, limits::placement_wait.count());
    if (timeout.count() > 0 && now_ - each.begun >= timeout)
      verdict = fmt::format("{}, after {:g} s", describe_wait(id), duration(timeout).count());
    else if (!each.wish.wait &&
             (each.at == phase::resting
                  ? each.round >= brief_rounds
                  : now_ - each.since >=
                        (each.at == phase::asking ? brief_asking : brief_clearing)))
      verdict = describe_wait(id);
    if (!verdict.empty()) {
      outcomes_.push_back({id, {{}, std::move(verdict)}});
      release(id);
    } else if (each.at == phase::resting) {
      each.at = phase::asking;
      each.since = now_;
    }
  }
  asking_due_ = true;
}

std::vector<int> allocations::lost_slots(object_id id) const {
  std::vector<int> lost;
  if (const auto earlier = of_earlier_runs_.find(id); earlier != of_earlier_runs_.end())
    while (std::ssize(lost) < earlier->second)
      lost.push_back(static_cast<int>(lost.size()));
  if (const auto found = records_.find(id); found != records_.end())
    for (std::size_t index = 0; index < found->second.nodes.size(); ++index)
      if (!found->second.parts.contains(found->second.nodes[index]))
        lost.push_back(static_cast<int>(index));
  return lost;
}

std::optional<node_index> allocations::spare_node(const record& beside,
                                                  const resources& needs) const {
  std::optional<node_index> best;
  for (auto& each : accounts()) {
    const auto node = nodes_.index_of(each.node.name);
    if (node && !beside.parts.contains(each.node.name) &&
        fits(needs, each.node.total -= each.taken) &&
        (!best || nodes_[*node].occupants < nodes_[*best].occupants))
      best = node;
  }
  return best;
}

allocations::destination allocations::place(const task_spec& work) const {
  const auto& options = settings_of(work);
  const auto& [id, index, strict] = options.slot;
  const auto refuse = [&](failure_kind kind, std::string why) {
    return destination{{}, failure_of(work, kind, std::move(why))};
  };
  const auto found = records_.find(id);
  if (strict && of_earlier_runs_.contains(id))
    return refuse(failure_kind::driver_lost, "has lost its slot with the job's last driver");
  if (found == records_.end())
    return strict ? refuse(failure_kind::worker_crashed, "has lost its slot") : destination{};
  const auto& holder = found->second;
  if (index && (*index < 0 || *index >= std::ssize(holder.nodes)))
    return refuse(failure_kind::unschedulable,
                  fmt::format("is for slot {} of an allocation that has {}", *index,
                              counted(std::ssize(holder.nodes), "slot")));
  if (!fits(options.needs, holder.wish.each))
    return refuse(failure_kind::unschedulable,
                  fmt::format("needs {}, but its slot has {}", describe(options.needs),
                              describe(holder.wish.each)));
  if (index) {
    const auto& name = holder.nodes[static_cast<std::size_t>(*index)];
    if (const auto own = holder.parts.find(name);
        own != holder.parts.end() && (strict || nodes_[own->second.node].takes_work()))
      return {own->second.node};
    if (strict)
      return refuse(failure_kind::worker_crashed, "was lost with node " + name);
  }
  std::optional<node_index> emptiest;
  double least = 0;
  std::int64_t usable = 0;
  for (const auto& [name, each] : holder.parts) {
    const auto& node = nodes_[each.node];
    if (!node.takes_work())
      continue;
    usable += each.slots;
    const auto inside = node.occupants_of_share.find(id);
    const double load = inside == node.occupants_of_share.end()
                            ? 0
                            : static_cast<double>(inside->second) / each.slots;
    if (!emptiest || load < least) {
      emptiest = each.node;
      least = load;
    }
  }
  // The surviving slots may be taken for good by their own work, so a node outside is tried first.
  if (index || (usable < std::ssize(holder.nodes) && least >= 1))
    if (const auto spare = spare_node(holder, options.needs))
      return {spare};
  return {emptiest};
}

} // namespace troupe::lineage
