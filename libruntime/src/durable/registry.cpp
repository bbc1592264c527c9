#include "durable/registry.hpp"

#include "core/text.hpp"

namespace troupe::durable {

using namespace protocol;

registry::registry(const rows& stored, shard_assigner::settings chosen, instant now,
                   registry_effects& outside)
    : outside_(outside), now_(now), shards_(std::move(chosen), groups_, next_, now) {
  for (const auto& [key, value] : stored)
    groups_.load(key, value);
  for (const auto& [id, each] : groups_.all())
    if (each.about.is_removed)
      removals_.insert(id);
}

void registry::on(link_id from, open_directory&& record) {
  trackers_[from] = std::move(record.program);
  outbox<to_tracker> greeting;
  greeting.add(registry_reached{commit_.trouble()});
  outside_.tell(from, greeting);
  next_.to_trackers[from].add(groups_.directory());
}

std::string registry::keep_executable(const std::string& hash) {
  newly_kept_.insert(hash);
  next_.must_commit = true;
  return outside_.keep_executable(hash);
}

std::string registry::add(group_id id, actor_origin origin, const program_name& program) {
  std::uint64_t bytes = 0;
  for (const auto& each : origin.constructor.arguments)
    bytes += each.size();
  auto problem = groups_.refusal_of(origin);
  if (!problem.empty())
    return problem;
  problem = commit_.admit(outside_, bytes);
  if (problem.empty())
    problem = keep_executable(program.executable);
  if (!problem.empty())
    return "a durable actor was refused: " + problem;
  groups_.add(id, {std::move(origin), program}).because = "before it had started";
  shards_.reconsider(id);
  return {};
}

void registry::on(link_id from, detach&& record) {
  if (!trackers_.contains(from))
    return;
  const auto id = group_of(record.actor);
  // It may have been sent before.
  const auto problem = groups_.find(id) != nullptr || groups_.end_of(id)
                           ? ""
                           : add(id, std::move(record.origin), trackers_.at(from));
  publish();
  next_.to_trackers[from].add(
      answered{record.id,
               problem.empty() ? carried_value() : failed_value({failure_kind::refused, problem})});
}

void registry::on(link_id from, find_shards&& record) {
  if (!trackers_.contains(from))
    return;
  if (removals_.contains(record.group))
    return void(postponed_.emplace_back(from, std::move(record)));
  failure cause{failure_kind::actor_died, "was called on a detached actor that has ended"};
  if (groups_.find(record.group) == nullptr && record.is_entity)
    cause = {failure_kind::refused,
             record.origin
                 ? "cannot run: " + add(record.group, *record.origin, trackers_.at(from))
                 : "is for a type of entity that the cluster does not have, and that this "
                   "program does not name in troupe::entity or troupe::expose"};
  auto* const target = groups_.find(record.group);
  if (target == nullptr)
    return next_.to_trackers[from].add(
        shard_map{.group = record.group,
                  .absence = failed_value(groups_.end_of(record.group).value_or(cause))});
  target->watchers.insert(from);
  next_.to_trackers[from].add(shards_.map_of(*target));
}

void registry::on(link_id from, registry_echo&& record) {
  publish();
  next_.to_trackers[from].add(record);
}

group* registry::owned_by(link_id link, group_id id) {
  auto* const found = groups_.find(id);
  return found != nullptr && !found->is_entity() && !found->is_vacant() &&
                 found->seats.front().owner == link
             ? found
             : nullptr;
}

void registry::on(link_id from, group_ended&& record) {
  auto* const target = owned_by(from, record.group);
  if (target == nullptr)
    return;
  if (!target->about.end) {
    target->about.end = record.cause;
    groups_.store(*target);
  }
  if (target->upgrading)
    end_upgrade(*target, "it has ended");
  publish();
  next_.to_owners[from].add(record);
}

void registry::on(link_id from, group_emptied&& record) {
  auto* const target = owned_by(from, record.group);
  if (target == nullptr || !target->about.end)
    return;
  if (!record.has_receipts)
    return begin_removal(*target, *target->about.end);
  target->about.program = {};
  groups_.store(*target);
}

void registry::on(link_id from, group_usage&& record) {
  auto* const target = groups_.find(record.group);
  if (target != nullptr && std::ranges::any_of(target->seats, [&](const seat& each) {
        return each.now != seat::state::vacant && each.owner == from;
      }))
    target->usage[from] = std::move(record);
}

void registry::begin_removal(group& target, const failure& cause) {
  if (target.upgrading)
    end_upgrade(target, "it has ended");
  target.about.end = target.about.end.value_or(cause);
  target.about.is_removed = true;
  groups_.store(target);
  shards_.revoke_all(target, {});
  removals_.insert(target.id);
}

void registry::erase_removed() {
  const auto erased = std::erase_if(removals_, [this](group_id id) {
    const auto& target = *groups_.find(id);
    if (!target.is_vacant())
      return false;
    for (const auto link : target.watchers)
      next_.to_trackers[link].add(
          shard_map{.group = id, .absence = failed_value(target.about.end.value())});
    groups_.erase(id);
    return true;
  });
  if (erased > 0)
    for (auto& [link, each] : std::exchange(postponed_, {}))
      on(link, std::move(each));
}

void registry::link_lost(link_id link) {
  trackers_.erase(link);
  shards_.link_lost(link);
}

void registry::publish() {
  if (!groups_.take_change())
    return;
  const auto listed = groups_.directory();
  for (const auto& [link, program] : trackers_)
    next_.to_trackers[link].add(listed);
}

void registry::flush() {
  advance_orders();
  erase_removed();
  shards_.flush(now_);
  publish();
  if (commit_.is_writing())
    return;
  if (commit_.held.empty())
    newly_kept_.clear();
  auto next = std::exchange(next_, {});
  auto changes = std::move(next.changes);
  const bool must_store = next.must_commit || !changes.empty();
  if (next.must_commit)
    outside_.admit_only(shards_.open_epochs());
  if (!must_store && commit_.held.empty())
    release(std::move(next));
  else if (must_store || next.has_sequel())
    commit_.add(outside_, std::move(changes), std::move(next));
}

void registry::committed(const std::string& problem) {
  const bool is_news = problem != commit_.trouble();
  auto stored = commit_.finish(problem);
  for (const auto& [link, program] : is_news ? trackers_ : decltype(trackers_)()) {
    outbox<to_tracker> news;
    news.add(registry_reached{problem});
    outside_.tell(link, news);
  }
  for (auto& each : stored)
    release(std::move(each));
  for (auto& each : commit_.held)
    for (const auto& done : std::exchange(each.replies, {}))
      done(problem + "; it takes effect once it can, unless the head restarts first");
}

void registry::release(commitment stored) {
  for (auto& [link, news] : stored.to_owners)
    outside_.tell(link, news);
  for (auto& [link, news] : stored.to_trackers)
    outside_.tell(link, news);
  if (stored.executables) {
    stored.executables->insert(newly_kept_.begin(), newly_kept_.end());
    outside_.keep_only(*stored.executables);
  }
  for (const auto& done : stored.replies)
    done({});
}

bool registry::needs_ticks() const {
  return !commit_.trouble().empty() || shards_.is_gathering() || cycles_.has_reports() ||
         !upgrades_.empty() || !deletions_.empty() || closing_since_;
}

void registry::tick() {
  for (const auto& [link, order] : cycles_.search(now_))
    next_.to_owners[link].add(order);
  commit_.retry(outside_);
}

durable_status registry::status() const {
  durable_status all;
  for (const auto& [id, each] : groups_.all()) {
    if (!each.is_live())
      continue;
    group_usage sum{.group = id, .finished_calls = each.calls_finished_elsewhere};
    for (const auto& [link, part] : each.usage)
      sum = {id,
             sum.stored + part.stored,
             sum.loaded + part.loaded,
             sum.unfinished_calls + part.unfinished_calls,
             sum.finished_calls + part.finished_calls,
             part.state_bytes,
             part.serving,
             part.pid,
             std::max(sum.problem, part.problem)};
    std::map<std::string, std::uint64_t> shards;
    for (const auto& place : each.seats)
      if (place.now != seat::state::vacant)
        ++shards[*shards_.name_of(place.owner)];
    const auto& [origin, program, end, is_removed] = each.about;
    const auto& type = origin.constructor.code.shown;
    if (origin.is_entity)
      all.entities.push_back({id, type, program.name, std::move(shards), std::move(sum)});
    else
      all.detached.push_back({detached_actor_of(id), origin.settings.name, type, program.name,
                              sum.unfinished_calls, sum.state_bytes, sum.serving, sum.pid,
                              shards.empty() ? "" : shards.begin()->first, sum.problem});
  }
  return all;
}

} // namespace troupe::durable
