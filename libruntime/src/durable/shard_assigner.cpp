#include "durable/shard_assigner.hpp"

namespace troupe::durable {

using namespace protocol;

std::set<epoch> shard_assigner::open_epochs() const {
  std::set<epoch> all;
  for (const auto& [link, each] : owners_)
    all.insert(each.writer);
  return all;
}

const std::string* shard_assigner::name_of(link_id link) const {
  const auto found = owners_.find(link);
  return found != owners_.end() ? &found->second.node.name : nullptr;
}

void shard_assigner::on(link_id from, const owner_joined& record) {
  const auto [place, is_new] = owners_.try_emplace(from);
  place->second.node = record.node;
  reconsider_all();
  if (!is_new)
    return;
  place->second.writer = epoch{random_id().high >> 1U | 1U};
  next_.must_commit = true;
  next_.to_owners[from].add(lease{place->second.writer, settings_.database});
}

void shard_assigner::on(link_id from, const granted& record) {
  auto* const target = groups_.find(record.group);
  if (target == nullptr)
    return;
  for (auto& each : target->seats)
    if (each.now == seat::state::granted && each.owner == from && each.grant == record.id)
      each.now = seat::state::serving;
  remapped_.insert(record.group);
}

void shard_assigner::on(link_id from, const released& record) {
  auto* const target = groups_.find(record.group);
  if (target == nullptr || record.shard >= target->seats.size())
    return;
  auto& place = target->seats[record.shard];
  if (place.now == seat::state::vacant || place.owner != from || place.grant != record.id)
    return;
  if (auto& plan = target->upgrading; plan && !plan->is_on_probation) {
    plan->logged_calls = record.logged_calls;
    plan->why_unsaved = record.why_unsaved;
  }
  vacate(*target, place,
         target->upgrading ? "when it was upgraded"
                           : "when it left node " + owners_.at(from).node.name);
}

void shard_assigner::vacate(group& target, seat& place, std::string because) {
  const auto before = std::exchange(place, {}).owner;
  target.because = std::move(because);
  if (std::ranges::none_of(target.seats, [&](const seat& each) {
        return each.now != seat::state::vacant && each.owner == before;
      }))
    if (const auto last = target.usage.extract(before))
      target.calls_finished_elsewhere += last.mapped().finished_calls;
  reconsider(target.id);
  remapped_.insert(target.id);
}

void shard_assigner::link_lost(link_id link) {
  const auto lost = owners_.extract(link);
  for (auto& [id, each] : groups_.all()) {
    each.watchers.erase(link);
    for (auto& place : lost ? std::span(each.seats) : std::span<seat>()) {
      if (place.now == seat::state::vacant || place.owner != link)
        continue;
      // Nobody knows whether the actor has been saved.
      if (each.upgrading && !each.upgrading->is_on_probation && !each.is_entity())
        each.upgrading->has_lost_owner = true;
      vacate(each, place, "when node " + lost.mapped().node.name + " was lost");
    }
  }
  if (!lost)
    return;
  next_.must_commit = true;
  reconsider_all();
}

void shard_assigner::reconsider_all() {
  for (const auto& [id, each] : groups_.all())
    reconsider(id);
}

std::vector<link_id> shard_assigner::takers_for(const group& target) const {
  const auto& origin = target.about.origin;
  if (settings_.can_run && !settings_.can_run(origin))
    return {};
  // One that keeps no state is lost with its host, and so is lost only when the head is.
  if (origin.settings.plan.state != recover::state)
    return owners_.contains(link_id::self) ? std::vector{link_id::self} : std::vector<link_id>();
  std::vector<link_id> all;
  std::vector<link_id> with_cpus;
  for (const auto& [link, each] : owners_) {
    if (each.node.drain != 0)
      continue;
    all.push_back(link);
    if (each.node.total.cpus > 0 || each.node.name == origin.settings.node)
      with_cpus.push_back(link);
  }
  return with_cpus.empty() ? all : with_cpus;
}

std::optional<link_id> shard_assigner::place_detached(const group& target,
                                                      const std::vector<link_id>& takers) const {
  if (const auto& now = target.seats.front();
      now.now != seat::state::vacant && std::ranges::count(takers, now.owner) > 0)
    return now.owner;
  std::map<link_id, std::size_t> loads;
  for (const auto& [id, each] : groups_.all())
    if (!each.is_entity() && !each.is_vacant())
      ++loads[each.seats.front().owner];
  const auto& wish = target.about.origin.settings;
  const auto best = std::ranges::min_element(takers, {}, [&](link_id link) {
    const auto& node = owners_.at(link).node;
    return std::tuple(node.name != wish.node, !fits(wish.needs, node.total), loads[link]);
  });
  return best != takers.end() ? std::optional(*best) : std::nullopt;
}

void shard_assigner::revoke(group& target, const shard_lists& shards, instant::duration patience) {
  for (const auto& [link, some] : shards) {
    for (const auto index : some)
      target.seats[index].now = seat::state::revoked;
    next_.to_owners[link].add(protocol::revoke{
        target.id, some, static_cast<std::uint64_t>(patience / std::chrono::milliseconds(1))});
  }
}

void shard_assigner::revoke_all(group& target, instant::duration patience) {
  shard_lists held;
  for (shard_index index = 0; index < target.seats.size(); ++index)
    if (const auto& each = target.seats[index]; each.now != seat::state::vacant)
      held[each.owner].push_back(index);
  revoke(target, held, patience);
}

void shard_assigner::settle(group& target) {
  const auto& plan = target.upgrading;
  if (is_closed || target.about.is_removed || (plan && !plan->is_on_probation))
    return;
  auto takers = takers_for(target);
  if (!target.is_entity()) {
    const auto only = place_detached(target, takers);
    takers = only ? std::vector{*only} : std::vector<link_id>();
  }
  const auto [to_revoke, to_grant] = even_out(target.seats, takers);
  revoke(target, to_revoke, limits::work_before_move);
  for (const auto& [link, shards] : to_grant) {
    const grant_id id{++last_grant_};
    for (const auto index : shards)
      target.seats[index] = {seat::state::granted, link, id};
    next_.to_owners[link].add(grant{target.id, id, shards, target.about.origin,
                                    plan ? plan->wish.program : target.about.program,
                                    target.because,
                                    !plan               ? probation::none
                                    : plan->wish.replay ? probation::lenient
                                                        : probation::strict});
  }
}

shard_map shard_assigner::map_of(const group& which) const {
  shard_map made{which.id};
  std::map<link_id, std::uint32_t> places;
  for (const auto& each : which.seats) {
    // One that is leaving still takes the calls that its running work is waiting for.
    if (each.now != seat::state::serving && each.now != seat::state::revoked) {
      made.shards.emplace_back();
      continue;
    }
    const auto [place, is_new] = places.try_emplace(each.owner, made.nodes.size());
    if (is_new)
      made.nodes.push_back(owners_.at(each.owner).node.name);
    made.shards.push_back({place->second, each.grant});
  }
  return made;
}

void shard_assigner::flush(instant now) {
  const auto has_joined = [this](const std::string& name) {
    return std::ranges::any_of(owners_, [&](auto& item) { return item.second.node.name == name; });
  };
  // So that the first does not get all shards, only to give most of them up.
  is_gathering_ = is_gathering_ && now - started_ < std::chrono::seconds(1) &&
                  !std::ranges::all_of(settings_.configured, has_joined);
  if (!is_gathering_)
    for (const auto id : std::exchange(unsettled_, {}))
      if (auto* const target = groups_.find(id))
        settle(*target);
  for (const auto id : std::exchange(remapped_, {}))
    if (const auto* target = groups_.find(id); target != nullptr && !target->watchers.empty())
      for (const auto news = map_of(*target); const auto link : target->watchers)
        next_.to_trackers[link].add(news);
}

} // namespace troupe::durable
