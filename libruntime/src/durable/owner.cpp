#include "durable/owner.hpp"

#include "core/invariant.hpp"
#include "observe/log.hpp"

namespace troupe::durable {

using namespace protocol;
using namespace std::chrono_literals;

owner::owner(std::string node, owner_effects& outside, instant::duration absence)
    : outside_(outside), node_(absence) {
  node_.node = std::move(node);
}

void owner::set_time(instant now, wall_time wall) {
  node_.now = now;
  node_.wall = wall;
}

shard* owner::shard_at(group_id group, shard_index index) const {
  const auto* found = group_of(group);
  return found != nullptr && index < found->shards.size() ? found->shards[index].get() : nullptr;
}

owned_actor* owner::actor_in(stay_id stay, std::optional<link_id> host) const {
  for (const auto& [id, each] : groups_)
    if (const auto& stays = each->shared.stays; !host || each->shared.host.link() == host)
      if (const auto found = stays.find(stay); found != stays.end())
        return found->second;
  return nullptr;
}

void owner::on(link_id from, request&& record) {
  node_.note_caller(from, record.asked.job);
  const auto* group = group_of(record.group);
  // It is from a host that has yet to learn that it has lost the actor.
  if (record.own_timer != task_id{} && group != nullptr && group->shared.host.link() != from)
    return;
  auto* const target =
      group != nullptr ? group->shards[shard_of(record.key, group->shards.size())].get() : nullptr;
  if (target != nullptr && target->grant == record.grant &&
      record.key.size() <= limits::entity_key_bytes)
    return target->on(std::move(record));
  // It does not say whether it is for an entity.
  for (const auto index : {shard_index{0}, shard_of(record.key, shards_of_a_type)})
    if (const auto* other = shard_at(record.group, index);
        other == nullptr || other->grant != record.grant)
      node_.to_trackers[from].add(disowned{record.group, index, record.grant});
}

void owner::on(link_id, confirm&& record) {
  if (auto* const target = shard_at(record.group, record.shard))
    target->on(record);
}

void owner::on(link_id from, hand_over&& record) {
  bool has_any = false;
  for (const auto& [id, group] : groups_)
    group->for_each_shard([&](shard& each) {
      if (!each.has_unfinished_of(record.job))
        return;
      each.hand_over(record.job);
      has_any = true;
    });
  has_any ? void(hand_overs_.emplace_back(from, record)) : node_.to_trackers[from].add(record);
}

void owner::on(link_id, farewell&& record) {
  for (const auto& [id, group] : groups_)
    group->for_each_shard([&](shard& each) { each.receipts.confirm_all_of(record.job); });
}

void owner::on(link_id from, lease&& record) {
  drop_all();
  registry_ = from;
  lease_ = std::move(record);
  node_.to_registry = {};
}

void owner::on(link_id from, grant&& record) {
  if (from != registry_)
    return;
  auto& group = groups_[record.group];
  if (!group)
    group = std::make_unique<owned_group>(node_, outside_, record);
  group->last_hosted = node_.now;
  for (const auto index : record.shards) {
    auto& place = group->shards.at(index);
    invariant(!place, "a shard is granted only once it has been released");
    place = std::make_unique<shard>(group->shared, index, record.id, dirty_);
    ++group->shard_count;
  }
  node_.to_registry.add(granted{record.group, record.id});
}

void owner::on(link_id from, revoke&& record) {
  for (const auto index : record.shards) {
    auto* const target = from == registry_ ? shard_at(record.group, index) : nullptr;
    if (target != nullptr && !target->is_leaving)
      leaving_.push_back(target);
    if (target != nullptr)
      target->leave(std::chrono::milliseconds(record.patience_ms));
  }
}

void owner::on(link_id from, probation_ended&& record) {
  if (auto* const only = from == registry_ ? shard_at(record.group, 0) : nullptr) {
    only->group.trial = probation::none;
    only->for_each_actor([](owned_actor& each) { each.end_probation(); });
  }
}

void owner::on(link_id from, group_ended&& record) {
  if (auto* const only = from == registry_ ? shard_at(record.group, 0) : nullptr)
    only->on(record);
}

void owner::on(link_id from, delete_entity&& record) {
  if (auto* const target = from == registry_
                               ? shard_at(record.group, shard_of(record.key, shards_of_a_type))
                               : nullptr)
    target->on(record);
}

void owner::on(link_id from, break_deadlock&& record) {
  for (const auto& [id, each] : groups_)
    if (from == registry_ && each->shared.stays.contains(record.stay))
      each->shared.host.tell(record);
}

void owner::on(link_id from, host_ready&& record) {
  for (const auto& [id, group] : groups_) {
    if (group->shared.host.run() != record.run)
      continue;
    group->shared.host.ready(from);
    group->last_hosted = node_.now;
    group->for_each_shard([](shard& each) { each.advance_all(); });
  }
}

void owner::on(link_id from, progress&& record) {
  if (auto* const actor = actor_in(record.stay, from)) {
    has_urgent_news_ =
        has_urgent_news_ || record.then != sequel::none || (record.serving && actor->key().empty());
    actor->on(std::move(record));
    actor->advance();
  }
}

void owner::on(link_id from, blocked_call&& record) {
  if (auto* const actor = actor_in(record.stay, from))
    actor->on(std::move(record));
}

void owner::host_lost(owned_group& group, std::string because) {
  group.shared.because = std::move(because);
  has_urgent_news_ = true;
  group.for_each_shard(
      [](shard& each) { each.for_each_actor([](owned_actor& actor) { actor.end_stay(); }); });
}

void owner::host_exited(std::uint64_t run, const host_exit& how) {
  const auto found = std::ranges::find(
      groups_, run, [](const auto& item) { return item.second->shared.host.run(); });
  if (found == groups_.end())
    return;
  auto& group = *found->second;
  const auto text = "its process on node " + node_.node + ' ' + how.text();
  if (group.shared.host.exited())
    group.for_each_shard([&](shard& each) {
      each.for_each_actor(
          [&](owned_actor& actor) { actor.fail(actor.death_by("cannot run: " + text), false); });
    });
  host_lost(group, "when " + text);
}

void owner::link_lost(link_id link) {
  node_.link_lost(link);
  std::erase_if(hand_overs_, [&](const auto& each) { return each.first == link; });
  if (link == registry_)
    return drop_all();
  for (const auto& [id, group] : groups_) {
    if (group->shared.host.link() != link)
      continue;
    group->shared.host.stop();
    host_lost(*group, "when its process lost node " + node_.node);
  }
}

void owner::drop(shard& gone) {
  auto& group = *groups_.at(gone.group.id);
  node_.tell_callers(disowned{gone.group.id, gone.index, gone.grant});
  std::erase(leaving_, &gone);
  if (round_)
    for (auto& [each, ranges] : *round_)
      each = each == &gone ? nullptr : each;
  // Its last changes may yet be stored, until a later round has been.
  releases_.push_back(gone.release_note());
  if (--group.shard_count > 0)
    return group.shards[gone.index].reset();
  group.shared.host.stop();
  groups_.erase(group_id(group.shared.id));
}

void owner::drop_all() {
  std::vector<shard*> all;
  for (const auto& [id, group] : groups_) {
    group->shared.host.stop();
    group->for_each_shard([&](shard& each) { all.push_back(&each); });
  }
  for (auto* each : all)
    drop(*each);
  registry_.reset();
  round_.reset();
  after_round_ = {};
  releases_.clear();
  next_round_ = {};
  full_since_.reset();
  node_.trouble.clear();
  node_.tell_callers(owner_trouble{});
}

void owner::begin_round() {
  // So that a flood of calls to new entities is not all in memory at once.
  constexpr std::size_t loads_in_a_round = 2048;
  constexpr std::size_t most_busy = 4096;
  constexpr std::size_t most_bytes = 64 * limits::mib;
  std::size_t busy = 0;
  bool owes_hand_over = false;
  for (const auto& [id, group] : groups_) {
    busy += group->shared.busy;
    if (!hand_overs_.empty())
      group->for_each_shard([&](shard& each) { owes_hand_over |= each.owes_hand_over(); });
  }
  auto loads = std::exchange(must_load_, false) || busy < most_busy ? loads_in_a_round : 0;
  storage_round work{lease_.writer};
  std::vector<std::pair<shard*, std::size_t>> parts;
  std::size_t bytes = 0;
  for (auto left = dirty_.size(); left > 0; --left) {
    auto* const each = dirty_.front();
    if (bytes >= most_bytes) {
      owes_hand_over = true;
      break;
    }
    dirty_.pop_front();
    if (each->begin_round(work, loads)) {
      parts.emplace_back(each, each->ranges_in_round());
      bytes += each->bytes_in_round();
    }
  }
  if (!owes_hand_over)
    std::ranges::move(std::exchange(hand_overs_, {}), std::back_inserter(after_round_.hand_overs));
  std::ranges::move(std::exchange(releases_, {}), std::back_inserter(after_round_.releases));
  if (parts.empty() && after_round_.releases.empty() && after_round_.hand_overs.empty() &&
      node_.trouble.empty())
    return;
  round_ = std::move(parts);
  if (lease_.database.empty())
    node_.to_registry.add(work);
  else
    outside_.run_in(lease_.database, std::move(work));
}

void owner::on(link_id, round_done&& record) {
  if (!round_ || record.writer != lease_.writer)
    return;
  if (record.fault != storage_fault::none)
    return round_failed(record);
  set_trouble({});
  full_since_.reset();
  std::span found(record.found);
  const auto parts = std::exchange(round_, std::nullopt).value();
  for (const auto& [each, ranges] : parts) {
    if (found.size() < ranges)
      throw codec::malformed();
    if (each != nullptr)
      each->end_round(found.first(ranges));
    found = found.subspan(ranges);
  }
  send_releases();
  for (const auto& [link, each] : std::exchange(after_round_.hand_overs, {}))
    node_.to_trackers[link].add(each);
}

void owner::send_releases() {
  for (const auto& each : std::exchange(after_round_.releases, {}))
    node_.to_registry.add(each);
}

void owner::round_failed(const round_done& record) {
  if (record.fault == storage_fault::fenced) {
    observe::log(level::warn, "this node's durable actors stop: {}", record.problem);
    outside_.hang_up(registry_.value());
    return drop_all();
  }
  set_trouble(record.problem);
  next_round_ = node_.now + 250ms;
  full_since_ = record.fault == storage_fault::full ? std::optional(full_since_.value_or(node_.now))
                                                    : std::nullopt;
  may_be_stored_ = may_be_stored_ || record.fault != storage_fault::full;
  // The erasure of a group that has been removed waits for these, and may make room.
  if (!may_be_stored_)
    send_releases();
  // One large write that does not fit must not hold up all others, nor whatever would make room.
  shard* heaviest = nullptr;
  auto most_bytes = limits::inline_bytes;
  const auto parts = std::exchange(round_, std::nullopt).value();
  for (const auto& [each, ranges] : parts) {
    if (each == nullptr)
      continue;
    if (const auto bytes = each->bytes_in_round(); bytes > most_bytes)
      std::tie(heaviest, most_bytes) = std::pair(each, bytes);
    each->repeat_round();
  }
  if (heaviest == nullptr || may_be_stored_ || node_.now - full_since_.value() < 2s)
    return;
  heaviest->refuse_calls(record.problem);
  drop(*heaviest);
}

void owner::set_trouble(const std::string& text) {
  may_be_stored_ = may_be_stored_ && !text.empty();
  if (std::exchange(node_.trouble, text) == text)
    return;
  text.empty() ? observe::log(level::info, "durable actors can be stored again")
               : observe::log(level::error, "{}; durable actors wait until it can", text);
  node_.tell_callers(owner_trouble{text});
}

void owner::unload_idle(owned_group& group) {
  auto& idle = group.shared.idle;
  std::size_t loaded = 0;
  for (const auto& [id, each] : groups_)
    loaded += each->shared.stays.size();
  // One that must stay goes to the back, so each is looked at once at most.
  for (const auto* const last = idle.empty() ? nullptr : &idle.back(); !idle.empty();) {
    auto& first = idle.front();
    if (loaded <= limits::idle_entities && node_.now - first.idle_since() < limits::idle_entity)
      return;
    const bool is_last = &first == last;
    const auto before = group.shared.stays.size();
    group.shards[first.shard()]->unload(first);
    loaded -= before - group.shared.stays.size();
    if (is_last)
      return;
  }
}

void owner::report_usage(owned_group& group, bool only_if_urgent) {
  auto& usage = group.shared.usage;
  if (only_if_urgent &&
      (group.shared.origin.is_entity ||
       (usage.serving == group.reported.serving && usage.problem == group.reported.problem)))
    return;
  usage.loaded = group.shared.stays.size();
  usage.pid = group.shared.host.pid();
  if (std::exchange(group.reported, usage) != usage)
    node_.to_registry.add(usage);
}

void owner::tick() {
  must_load_ = true;
  node_.forget_vanished();
  for (const auto& [id, group] : groups_) {
    auto& shared = group->shared;
    shared.host.tick();
    group->for_each_shard([](shard& each) { each.tick(); });
    unload_idle(*group);
    if (!shared.stays.empty() || shared.usage.unfinished_calls > 0 || !shared.host.link())
      group->last_hosted = node_.now;
    if (node_.now - group->last_hosted > limits::idle_entity) {
      shared.host.note_progress();
      shared.host.stop();
    }
    report_usage(*group, false);
  }
}

void owner::flush() {
  for (auto* each : std::vector(leaving_))
    if (each->may_go())
      drop(*each);
  if (registry_ && !round_ && node_.now >= next_round_)
    begin_round();
  if (std::exchange(has_urgent_news_, false))
    for (const auto& [id, group] : groups_)
      report_usage(*group, true);
  if (registry_ && !node_.to_registry.empty())
    outside_.tell(*registry_, node_.to_registry);
  for (auto& [link, news] : node_.to_trackers)
    if (!news.empty())
      outside_.tell(link, news);
}

owner_status owner::status() const {
  owner_status said{.trouble = node_.trouble};
  for (const auto& [id, group] : groups_)
    if (group->shared.origin.settings.plan.state == recover::state)
      said.movable_shards += group->shard_count;
  return said;
}

} // namespace troupe::durable
