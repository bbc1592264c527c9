// Pausing detached actors, and giving them other programs.
#include <algorithm>

#include <fmt/core.h>

#include "head/registry.hpp"
#include "protocol/portable.hpp"

namespace troupe::head {

using namespace protocol;

void registry::pause(actor& target) {
  if (!target.serving || target.pausing || target.plan().state != recover::state)
    return;
  target.pausing = now_;
  next_.news[*target.driver].add(pause_actor{});
}

void registry::pause_all() {
  closing_since_ = closing_since_.value_or(now_);
  for (auto& [id, each] : actors_)
    if (!each.calls.empty())
      pause(each);
}

bool registry::has_paused_all() const {
  return !is_closing() || now_ - *closing_since_ >= limits::saves_at_shutdown ||
         std::ranges::none_of(actors_, [](auto& item) { return item.second.pausing.has_value(); });
}

void registry::carry_out(const upgrade_detached& wish) {
  const auto found = actors_.find(wish.actor);
  if (found == actors_.end())
    return void(next_.upgrades[wish.actor] = {"it has ended"});
  auto& target = found->second;
  if (target.plan().state == recover::none)
    return void(
        next_.upgrades[wish.actor] = {"it does not recover, so a new program would end it"});
  target.upgrading = upgrade{wish, now_, random_id().low | 1U};
  next_.drivers.push_back(
      {wish.actor, target.upgrading->trial_run, wish.program.name, wish.program.executable, "",
       program_trial{{target.about.type, target.about.constructor}, target.checkpoint}});
}

void registry::end_trial(actor_id id, actor& target, const driver_exit& how) {
  auto& plan = *target.upgrading;
  if (!how.words.starts_with(trial_passed))
    return end_upgrade(id, target, how.words.empty() ? "the new program " + how.how : how.words);
  plan.outcome.changes = how.words.substr(trial_passed.size());
  // The program that saved such a state is of a release that this head cannot run.
  const bool is_outdated = target.checkpoint && !has_field_names(*target.checkpoint);
  if (is_outdated || (target.problem && plan.wish.dry_run))
    plan.why_unsaved = target.problem ? headline(*target.problem) : "it is of an earlier release";
  plan.now = upgrade::stage::saving;
  advance_upgrade(id, target);
}

void registry::advance_upgrade(actor_id id, actor& target) {
  if (!target.is_at(upgrade::stage::saving) || target.pausing)
    return;
  auto& plan = *target.upgrading;
  const auto logged = target.logged_calls();
  constexpr int most_pauses = 2;
  if (plan.why_unsaved.empty() && logged > 0 && plan.pauses == most_pauses)
    plan.why_unsaved = "it has been told to twice; see the head's log";
  if (plan.why_unsaved.empty() && !plan.wish.dry_run) {
    // A call that is running gets to finish, even if nothing needs saving.
    if (target.serving && target.plan().state == recover::state &&
        (logged > 0 || (plan.pauses == 0 && !target.calls.empty()))) {
      ++plan.pauses;
      return pause(target);
    }
    if (logged > 0) {
      target.problem.reset();
      return start_driver(id, target);
    }
  }
  plan.outcome.replayed = plan.why_unsaved.empty() ? 0 : logged;
  if (plan.outcome.replayed > 0 && !plan.wish.replay && has_field_names(*target.checkpoint))
    return end_upgrade(id, target,
                       fmt::format("its present program cannot save it: {}. With --replay, the {} "
                                   "calls since its last checkpoint run again in the new program",
                                   plan.why_unsaved, logged));
  if (plan.wish.dry_run)
    return end_upgrade(id, target, {});
  plan.now = upgrade::stage::starting;
  target.problem.reset();
  target.false_starts = 0;
  stop_driver(id, target);
  start_driver(id, target);
}

bool registry::admit_to_upgrade(actor_id id, actor& target, const progress& record) {
  const bool is_saved = record.checkpoint || target.plan().state != recover::state;
  if (record.then != sequel::none || !is_saved) {
    const bool may_differ = target.logged_calls() > 0 && !target.upgrading->wish.replay;
    end_upgrade(id, target,
                record.then == sequel::none
                    ? "the new program cannot save it; see the head's log"
                    : headline(record.cause) +
                          (may_differ ? ". With --replay, its calls may give other results" : ""));
    return false;
  }
  const auto code = target.program(id);
  target.about.program = code.name;
  target.about.executable = code.executable;
  put({entry_kind::actor, id}, target.about);
  end_upgrade(id, target, {});
  return true;
}

void registry::end_upgrade(actor_id id, actor& target, std::string problem) {
  auto ended = *std::exchange(target.upgrading, std::nullopt);
  if (!problem.empty() && (ended.now == upgrade::stage::starting || target.pausing)) {
    target.false_starts = 0;
    stop_driver(id, target);
    start_driver(id, target);
  }
  next_.drivers.push_back({id, ended.trial_run});
  ended.outcome.problem = std::move(problem);
  next_.upgrades[id] = std::move(ended.outcome);
  directory_changed_ = true; // One of the two executables is no longer needed.
  deliver(target);
}

void registry::tick_upgrade(actor_id id, actor& target) {
  if (now_ - target.upgrading->began > limits::longest_upgrade)
    return end_upgrade(id, target,
                       fmt::format("it has not come to serve in {} s; see `troupe actors`",
                                   limits::longest_upgrade.count()));
  // A call that does not end may be the reason for the upgrade.
  if (target.pausing && target.upgrading->pauses == 1 &&
      now_ - *target.pausing > limits::call_before_upgrade)
    stop_driver(id, target);
  advance_upgrade(id, target);
}

} // namespace troupe::head
