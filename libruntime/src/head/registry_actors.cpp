// Detached actors: their lives, their calls and their drivers.
#include <algorithm>

#include <fmt/core.h>

#include "core/invariant.hpp"
#include "core/text.hpp"
#include "head/registry.hpp"
#include "observe/log.hpp"

namespace troupe::head {

using namespace protocol;

namespace {

constexpr int most_false_starts = 8;
constexpr std::size_t most_deaths_remembered = 256;

bool is_unfinished(const std::pair<const std::uint64_t, stored_call>& item) {
  return item.second.digest == 0;
}

/// A driver refuses a method that it lacks at once, before the actor is restored.
bool only_refuses(const progress& record) {
  return !record.checkpoint && !record.results.empty() &&
         std::ranges::all_of(record.results, [](const auto& each) {
           return is_failure(each.result) && failure_in(*each.result).kind == failure_kind::refused;
         });
}

} // namespace

failure registry::actor::death_by(std::string text) const {
  return {.kind = failure_kind::actor_died,
          .text = std::move(text),
          .subject = task_kind::construct,
          .name = about.settings.name.empty() ? about.constructor.code.shown : about.settings.name};
}

open_job registry::actor::program(actor_id id) const {
  return is_at(upgrade::stage::starting)
             ? open_job{id, upgrading->wish.program.name, upgrading->wish.program.executable}
             : open_job{id, about.program, about.executable};
}

std::uint64_t registry::actor::logged_calls() const {
  return calls.size() - static_cast<std::uint64_t>(std::ranges::count_if(calls, is_unfinished));
}

void registry::load(std::string_view key, std::string_view value) {
  const auto [kind, id, position] = key_in(key);
  const auto owner = [&, id = id]() -> actor& {
    const auto found = actors_.find(id);
    return found != actors_.end() ? found->second : throw codec::malformed();
  };
  switch (kind) {
  case entry_kind::actor:
    actors_[id].about = codec::decode<stored_actor>(value);
    return;
  case entry_kind::call:
    owner().calls[position] = codec::decode<stored_call>(value);
    owner().last_position = position;
    return;
  case entry_kind::forgotten_job:
    forgotten_.insert(id);
    return;
  case entry_kind::mark:
    owner().step = codec::decode<std::uint64_t>(value);
    return;
  case entry_kind::observation:
    owner().told[position] = codec::decode<observed>(value);
    return;
  case entry_kind::receipt: {
    const auto loaded = codec::decode<receipt>(value);
    return callers_.add(loaded.job, id, loaded);
  }
  case entry_kind::state:
    owner().checkpoint = carried_value(std::string(value));
    return;
  }
  throw codec::malformed();
}

void registry::start(instant now) {
  now_ = now;
  callers_.count_absence_from(now);
  for (auto next = actors_.begin(); next != actors_.end();) {
    next->second.last_delivered = next->second.last_position;
    resume((next++)->first, "when the head restarted");
  }
}

value_ptr registry::create(const open_job& job, request&& record) {
  if (!record.settings)
    throw codec::malformed();
  const auto& name = record.settings->name;
  const auto refusal = [](std::string why) {
    return failed_value({.kind = failure_kind::refused, .text = std::move(why)});
  };
  if (actors_.contains(record.actor))
    return carried_value();
  if (!name.empty() && std::ranges::any_of(actors_, [&](const auto& item) {
        return item.second.about.settings.name == name;
      }))
    return refusal(fmt::format("a detached actor named {} exists already", quoted_text(name)));
  if (actors_.size() >= limits::detached_actors)
    return refusal(fmt::format("the cluster has reached its limit of {} detached actors",
                               limits::detached_actors));
  auto& made = actors_[record.actor];
  made.about = {*record.settings, std::move(record.type), std::move(record.call), job.name,
                job.executable};
  put({entry_kind::actor, record.actor}, made.about);
  start_driver(record.actor, made);
  directory_changed_ = true;
  return carried_value();
}

std::pair<std::uint64_t, value_ptr> registry::enqueue(request&& record) {
  const auto found = actors_.find(record.actor);
  if (record.call.kind == task_kind::stop && (found == actors_.end() || found->second.problem)) {
    if (found != actors_.end())
      remove(record.actor, found->second.death_by("has been stopped"));
    return {0, carried_value()};
  }
  if (found == actors_.end()) {
    const auto known = std::ranges::find_if(
        recent_deaths_, [&](const auto& each) { return each.first == record.actor; });
    return {0, failed_value(known != recent_deaths_.end()
                                ? known->second
                                : failure{.kind = failure_kind::actor_died,
                                          .text = "was called on a detached actor that has ended",
                                          .subject = task_kind::call,
                                          .name = record.call.code.shown})};
  }
  auto& target = found->second;
  const auto position = ++target.last_position;
  put({entry_kind::call, record.actor, position},
      target.calls[position] = {record.id, std::move(record.call)});
  target.problem.reset();
  start_driver(record.actor, target);
  deliver(target);
  return {position, nullptr};
}

void registry::deliver(actor& target) {
  if (target.pausing || (target.upgrading && !target.is_at(upgrade::stage::trying)))
    return;
  for (auto next = target.calls.upper_bound(target.last_delivered);
       target.driver && next != target.calls.end(); ++next) {
    // An actor that loses its state with its driver must lose no call but the running one.
    if (target.plan().state != recover::state && next != target.calls.begin())
      return;
    if (const bool again =
            next->first <= target.delivered_before && target.plan().state == recover::state;
        is_unfinished(*next))
      next_.news[*target.driver].add_fields<delivered>(next->first, next->second.call, again);
    target.last_delivered = next->first;
  }
}

void registry::start_driver(actor_id id, actor& target) {
  if (target.run != 0 || target.problem || is_closing())
    return;
  invariant(!target.driver && !target.stopping, "a detached actor has one driver at a time");
  // Not a count, as a driver that an earlier head started may still be about.
  target.run = random_id().low | 1U;
  target.started = now_;
  target.delivered_before =
      std::max(target.delivered_before, std::exchange(target.last_delivered, 0));
  const auto code = target.program(id);
  next_.drivers.push_back({id, target.run, code.name, code.executable, target.about.settings.node});
}

void registry::stop_driver(actor_id id, actor& target) {
  if (target.run == 0 || std::exchange(target.stopping, true))
    return;
  target.serving = false;
  target.blocked.reset();
  target.pausing.reset();
  if (const auto link = std::exchange(target.driver, std::nullopt))
    callers_.close(*link, now_);
  next_.drivers.push_back({id, target.run});
}

void registry::on(link_id from, driver_ready&& record) {
  const auto found = actors_.find(record.actor);
  if (found == actors_.end() || found->second.run != record.run || found->second.stopping ||
      found->second.driver)
    return;
  auto& target = found->second;
  bind(from, target.program(record.actor));
  target.driver = from;
  adopt order{record.actor,
              {target.about.type, target.about.constructor},
              target.about.settings,
              target.checkpoint,
              {},
              target.step.value_or(0),
              {},
              target.step.has_value(),
              target.is_at(upgrade::stage::starting)};
  const bool unchecked = order.saves_first && target.upgrading->wish.replay;
  for (const auto& [step, each] : target.told)
    order.told.push_back(each);
  for (const auto& [position, each] : target.calls)
    if (each.digest != 0)
      order.calls.push_back({each.call, unchecked ? any_result : each.digest});
  next_.news[from].add(order);
  deliver(target);
}

std::pair<const actor_id, registry::actor>* registry::actor_on(link_id link) {
  const auto* job = job_on(link);
  const auto found = job != nullptr ? actors_.find(job->job) : actors_.end();
  return found != actors_.end() ? &*found : nullptr;
}

void registry::on(link_id from, observed&& record) {
  if (auto* found = actor_on(from))
    put({entry_kind::observation, found->first, record.step},
        found->second.told[record.step] = record);
}

void registry::set_step(actor_id id, actor& target, std::uint64_t step) {
  if (std::exchange(target.step, step) != step)
    put({entry_kind::mark, id}, step);
  for (auto& told = target.told; !told.empty() && told.begin()->first <= step;
       told.erase(told.begin()))
    erase({entry_kind::observation, id, told.begin()->first});
}

void registry::abandon_steps(actor_id id, actor& target) {
  stop_driver(id, target);
  drop_receipts(id);
  // Ids come from steps, so the calls that follow must pass all that the driver may have taken.
  set_step(id, target, target.step.value_or(0) + (std::uint64_t{1} << 32U));
}

void registry::on(link_id from, progress&& record) {
  auto* found = actor_on(from);
  if (found == nullptr)
    return;
  const auto id = found->first;
  auto& target = found->second;
  target.blocked.reset();
  if (target.is_at(upgrade::stage::starting) && !admit_to_upgrade(id, target, record))
    return;
  const bool was_serving = target.serving;
  target.serving = record.then == sequel::none && (was_serving || !only_refuses(record));
  // It may be an unfinished call that ends its drivers.
  if (!record.results.empty() || std::ranges::none_of(target.calls, is_unfinished))
    target.false_starts = 0;
  for (auto& each : record.results) {
    each.digest = record.checkpoint ? 0 : each.digest;
    finish_call(id, target, each);
  }
  if (record.checkpoint) {
    target.checkpoint = record.checkpoint;
    newly_saved_.insert(id);
    for (auto& calls = target.calls; !calls.empty() && !is_unfinished(*calls.begin());
         calls.erase(calls.begin()))
      erase({entry_kind::call, id, calls.begin()->first});
  }
  if (target.serving || (was_serving && record.then == sequel::paused))
    set_step(id, target, record.step);
  switch (record.then) {
  case sequel::none:
    advance_upgrade(id, target);
    return deliver(target);
  case sequel::paused:
    stop_driver(id, target);
    return advance_upgrade(id, target);
  case sequel::rewind:
    return abandon_steps(id, target);
  case sequel::failed:
    return fail(id, record.cause, was_serving && record.cause.kind == failure_kind::actor_died);
  case sequel::exited:
    return remove(id, record.cause);
  }
}

void registry::finish_call(actor_id id, actor& target, const call_result& outcome) {
  const auto found = target.calls.find(outcome.position);
  if (found == target.calls.end() || !outcome.result)
    return;
  answer(found->second.request, id, outcome.position, outcome.result);
  found->second.digest = outcome.digest;
  if (outcome.digest != 0)
    return put({entry_kind::call, id, outcome.position}, found->second);
  erase({entry_kind::call, id, outcome.position});
  target.calls.erase(found);
}

void registry::fail_calls(actor_id id, actor& target, const failure& cause) {
  const auto death = failed_value(cause);
  for (auto next = target.calls.begin(); next != target.calls.end();)
    if (const auto& item = *next++; is_unfinished(item))
      finish_call(
          id, target,
          {item.first, item.second.call.kind == task_kind::stop ? carried_value() : death, 0});
  abandon_steps(id, target);
}

/// What it has stored outlasts any failure, as the cause may pass or be mended.
void registry::fail(actor_id id, const failure& cause, bool own_doing) {
  auto& target = actors_.at(id);
  if (target.is_at(upgrade::stage::starting))
    return end_upgrade(id, target, headline(cause));
  const bool has_stop = std::ranges::any_of(
      target.calls, [](const auto& item) { return item.second.call.kind == task_kind::stop; });
  if (has_stop || !target.step || target.plan().state == recover::none ||
      (own_doing && target.plan().restarts == restart::temporary))
    return remove(id, cause);
  observe::log(level::warn, "detached {}; its state is kept, and its next call starts it again",
               headline(cause));
  target.problem = cause;
  target.false_starts = 0;
  fail_calls(id, target, cause);
  if (target.is_at(upgrade::stage::saving))
    target.upgrading->why_unsaved = headline(cause);
  advance_upgrade(id, target);
}

void registry::remove(actor_id id, const failure& cause) {
  observe::log(level::info, "detached {}", headline(cause));
  auto& target = actors_.at(id);
  if (target.upgrading) {
    next_.drivers.push_back({id, target.upgrading->trial_run});
    next_.upgrades[id] = {"it has ended"};
  }
  fail_calls(id, target, cause);
  invariant(std::ranges::none_of(target.calls, is_unfinished), "every call gets an answer");
  for (const auto& [position, call] : target.calls)
    erase({entry_kind::call, id, position});
  for (const auto kind : {entry_kind::actor, entry_kind::mark, entry_kind::state})
    erase({kind, id});
  recent_deaths_.emplace_back(id, cause);
  if (recent_deaths_.size() > most_deaths_remembered)
    recent_deaths_.pop_front();
  newly_saved_.erase(id);
  actors_.erase(id);
  directory_changed_ = true;
}

void registry::driver_exited(actor_id id, std::uint64_t run, const driver_exit& exit) {
  const auto found = actors_.find(id);
  if (found == actors_.end())
    return;
  auto& target = found->second;
  if (target.is_at(upgrade::stage::trying) && target.upgrading->trial_run == run)
    return end_trial(id, target, exit);
  if (target.run != run)
    return;
  const auto how = exit.text();
  stop_driver(id, target);
  target.run = 0;
  target.stopping = false;
  if (target.problem)
    return;
  if (++target.false_starts > most_false_starts)
    return fail(id, target.death_by("cannot run: its process on the head " + how), false);
  resume(id, "when its process on the head " + how);
}

void registry::resume(actor_id id, const std::string& because) {
  auto& target = actors_.at(id);
  if (target.plan().state == recover::none)
    return remove(id, target.death_by("died " + because + ", as it does not recover"));
  if (target.plan().state == recover::fresh) {
    const auto loss = target.death_by("lost its state " + because + " (recover::fresh)");
    observe::log(level::warn, "detached {}", headline(loss));
    drop_receipts(id);
    if (const auto first = target.calls.begin(); first != target.calls.end() &&
                                                 first->first <= target.last_delivered &&
                                                 first->second.call.kind != task_kind::stop)
      finish_call(id, target, {first->first, failed_value(loss), 0});
  }
  start_driver(id, target);
}

bool registry::carry_out(const remove_detached& wish) {
  const auto found = actors_.find(wish.actor);
  if (found == actors_.end())
    return false;
  remove(wish.actor, found->second.death_by("was stopped by `troupe stop`"));
  return true;
}

directory registry::directory() const {
  protocol::directory all;
  for (const auto& [id, each] : actors_)
    if (!each.about.settings.name.empty())
      all.actors[each.about.settings.name] = {id, each.about.type};
  return all;
}

void registry::publish() {
  if (!std::exchange(directory_changed_, false))
    return;
  const auto listed = directory();
  for (const auto& [link, job] : callers_.sessions())
    next_.news[link].add(listed);
  auto& needed = next_.executables.emplace();
  for (const auto& [id, each] : actors_) {
    needed.insert(each.about.executable);
    if (each.upgrading)
      needed.insert(each.upgrading->wish.program.executable);
  }
}

commitment registry::take() {
  publish();
  for (const auto id : std::exchange(newly_saved_, {}))
    next_.changes.push_back({to_bytes({entry_kind::state, id}), actors_.at(id).checkpoint->bytes});
  return std::exchange(next_, {});
}

std::vector<detached_status> registry::status() const {
  std::vector<detached_status> all;
  all.reserve(actors_.size());
  for (const auto& [id, each] : actors_)
    all.push_back({id, each.about.settings.name, each.about.constructor.code.shown,
                   each.about.program,
                   static_cast<std::uint64_t>(std::ranges::count_if(each.calls, is_unfinished)),
                   each.checkpoint ? each.checkpoint->bytes.size() : 0, each.serving, 0,
                   each.problem ? headline(*each.problem) : ""});
  return all;
}

} // namespace troupe::head
