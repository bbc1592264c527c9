// What operators ask of the registry: to remove, to upgrade, and to save all before a stop.
#include <fmt/core.h>

#include "durable/registry.hpp"
#include "protocol/portable.hpp"

namespace troupe::durable {

using namespace protocol;

void registry::carry_out(const remove_group& wish, reply done) {
  auto* const target = groups_.find(wish.group);
  if (target == nullptr || !target->is_live())
    return done("it has ended");
  const auto cause =
      death_of(target->about.origin, target->is_entity() ? "was deleted with all of its type"
                                                         : "was stopped by `troupe stop`");
  observe::log(level::info, "durable {}", headline(cause));
  begin_removal(*target, cause);
  next_.replies.push_back(std::move(done));
}

void registry::carry_out(const remove_entity& wish,
                         std::function<void(const std::string&, bool)> done) {
  const auto* target = groups_.find(wish.group);
  if (target == nullptr || !target->is_live() || !target->is_entity())
    return done({}, false);
  ++last_token_;
  send_deletion(last_token_, deletions_[last_token_] = {wish, std::move(done), now_});
}

void registry::send_deletion(std::uint64_t token, deletion& each) {
  const auto& seats = groups_.find(each.wish.group)->seats;
  if (const auto& place = seats[shard_of(each.wish.key, seats.size())];
      place.now == seat::state::serving && !std::exchange(each.is_sent, true))
    next_.to_owners[place.owner].add(delete_entity{token, each.wish.group, each.wish.key, false});
}

void registry::on(link_id from, granted&& record) {
  shards_.on(from, record);
  const auto* target = groups_.find(record.group);
  for (auto& [token, each] : deletions_)
    if (target != nullptr && each.wish.group == record.group &&
        target->seats[shard_of(each.wish.key, target->seats.size())].grant == record.id)
      send_deletion(token, each);
}

void registry::on(link_id, delete_entity&& record) {
  if (const auto ended = deletions_.extract(record.token))
    ended.mapped().done({}, record.existed);
}

void registry::carry_out(save_durable, reply done) {
  if (const auto& problem = commit_.trouble(); !problem.empty())
    return done(problem);
  closing_since_ = closing_since_.value_or(now_);
  shards_.is_closed = true;
  for (auto& [id, each] : groups_.all())
    shards_.revoke_all(each, limits::saves_at_shutdown / 2);
  after_saves_.push_back(std::move(done));
}

void registry::carry_out(const upgrade_group& wish, std::function<void(upgrade_outcome)> done) {
  auto* const target = groups_.find(wish.group);
  auto problem = target == nullptr || !target->is_live() ? "it has ended"
                 : target->upgrading                     ? "another upgrade of it is under way"
                                                         : commit_.trouble();
  if (problem.empty())
    problem = keep_executable(wish.program.executable);
  if (!problem.empty())
    return done({problem});
  target->upgrading = upgrade{wish, std::move(done), now_};
  // Only an owner knows whether a detached actor has calls that no checkpoint covers.
  target->upgrading->has_lost_owner = !target->is_entity() && target->is_vacant();
  upgrades_.insert(wish.group);
  shards_.revoke_all(*target, limits::work_before_move);
}

void registry::advance_upgrade(group& target) {
  auto& plan = *target.upgrading;
  if (now_ - plan.began > limits::longest_upgrade)
    return end_upgrade(target, fmt::format("it has not come to serve in {} s; see `troupe status`",
                                           limits::longest_upgrade.count()));
  if (plan.is_on_probation || !target.is_vacant())
    return;
  if (plan.has_lost_owner)
    return end_upgrade(target, "no node has it just now; try again");
  if (plan.logged_calls > 0 && !plan.wish.replay && !plan.wish.is_outdated)
    return end_upgrade(
        target, fmt::format("its present program cannot save it: {}. With --replay, the {} calls "
                            "since its last checkpoint run again in the new program",
                            plan.why_unsaved.empty() ? "it has been told to twice; see the log"
                                                     : plan.why_unsaved,
                            plan.logged_calls));
  // Entities come to the new program one by one, as they wake.
  if (target.is_entity())
    return switch_program(target);
  plan.is_on_probation = true;
  shards_.reconsider(target.id);
}

void registry::on(link_id from, probation_ended&& record) {
  auto* const target = owned_by(from, record.group);
  if (target == nullptr || !target->upgrading || !target->upgrading->is_on_probation)
    return;
  if (!record.problem.empty())
    return end_upgrade(*target, record.problem);
  switch_program(*target);
  next_.to_owners[from].add(record);
}

void registry::switch_program(group& target) {
  target.about.program = target.upgrading->wish.program;
  end_upgrade(target, {});
}

void registry::end_upgrade(group& target, const std::string& problem) {
  auto ended = std::exchange(target.upgrading, std::nullopt).value();
  upgrades_.erase(target.id);
  if (!problem.empty() && ended.is_on_probation)
    shards_.revoke_all(target, {});
  // One of the two executables is no longer needed.
  groups_.store(target);
  shards_.reconsider(target.id);
  next_.replies.emplace_back([done = std::move(ended.done), problem,
                              calls = ended.logged_calls](const std::string& trouble) {
    done({problem.empty() ? trouble : problem, {}, calls});
  });
}

void registry::advance_orders() {
  for (const auto id : std::set(upgrades_))
    advance_upgrade(*groups_.find(id));
  std::erase_if(deletions_, [this](const auto& item) {
    const bool is_late = now_ - item.second.since > limits::placement_wait;
    if (is_late)
      item.second.done("its node has not answered, so it may or may not be deleted", false);
    return is_late;
  });
  if (!closing_since_)
    return;
  const auto waited = now_ - *closing_since_;
  if (waited >= limits::saves_at_shutdown ||
      std::ranges::all_of(groups_.all(), [](const auto& item) { return item.second.is_vacant(); }))
    std::ranges::move(std::exchange(after_saves_, {}), std::back_inserter(next_.replies));
  // The head has been told that it would stop, and has not.
  if (waited > 3 * limits::saves_at_shutdown) {
    closing_since_.reset();
    shards_.is_closed = false;
    shards_.reconsider_all();
  }
}

} // namespace troupe::durable
