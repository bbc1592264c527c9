#include "sim/referee.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "sim/outside.hpp"

namespace sim {

referee::referee(plan program_, const allowance& faults)
    : program(std::move(program_)), faults_(faults), notes_(program.size()) {
  std::map<number, int> failures;
  for (number each = 0; each < std::ssize(program); ++each) {
    const auto& code = program[each];
    has_fragile_ = has_fragile_ || code.task.name == fragile || code.actor.name == fragile;
    const int own = (code.ends == finish::throws_once ? 1 : 0) +
                    (std::any_of(code.steps.begin(), code.steps.end(),
                                 [](const step& one) { return one.does == verb::stumble; })
                         ? 1
                         : 0);
    if (code.is == role::task) {
      task_failures_ = std::max(
          task_failures_,
          code.task.retry_exceptions && code.ends == finish::throws ? code.task.retries : own);
    } else {
      call_failures_ = std::max(call_failures_, code.is == role::call ? own : 0);
      actor_failures_ =
          std::max(actor_failures_, failures[code.is == role::call ? code.owner : each] +=
                                    own + (code.ends == finish::crashes ? 1 : 0));
    }
  }
  for (number each = 0; world::tracing() && each < std::ssize(program); ++each)
    world::trace("plan: {}", listing(each));
}

bool allowance::explains_lack_of_worker(const std::string& message) const {
  return shortage + outage >= troupe::limits::placement_wait &&
         message.find("cannot start on node") != std::string::npos;
}

bool allowance::explains(const std::string& message) const {
  const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
  return (full_disk && (says("the disk is full") || says("could not be copied"))) ||
         (outage >= troupe::limits::placement_wait &&
          (says("for 30 s") || says("no answer in 3 s"))) ||
         explains_lack_of_worker(message) ||
         (kills >= 2 && (says("for the second time") || says("was given up after") ||
                         says("has no retries left")));
}

bool allowance::explains_for_durable(const std::string& message) const {
  const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
  return explains(message) ||
         // A head that is lost at the end of the wait is no longer known to have a full disk.
         (((full_disk && node_losses) ||
           outage + durable_outage >= troupe::limits::placement_wait) &&
          says("no answer for 30 s")) ||
         (durable_outage > 0s && says("the database does not answer")) ||
         (node_losses && (says("has not said which") || says("cannot run: its process on node")));
}

bool allowance::explains_giving_up() const {
  return shortage + outage >= troupe::limits::placement_wait;
}

void hindsight::compare(std::size_t place, std::uint64_t fact) {
  if (place == facts_.size())
    facts_.push_back(fact);
  if (facts_.at(place) != fact)
    world::violation("a resumed main was told otherwise than before");
}

bool referee::allows(const std::string& message) const {
  const auto says = [&](const std::string& part) {
    return message.find(part) != std::string::npos;
  };
  // The crashes that the reference has are all by SIGABRT, and excuse nothing.
  const auto is_poison = [](const part& code) {
    return code.is == role::call && code.ends == finish::crashes;
  };
  const bool killed = faults_.kills > 0 && !says("SIGABRT");
  const bool has_no_lineage = says("is never rerun") || says("could not take a copy");
  // A call that dies twice is left out, and so is the exit that it was to bring about.
  const bool is_left_out =
      says("for the second time") || (exit_repeated_ && says("outlived its exit"));
  return (killed && says(std::string(fragile) + " was killed by SIGKILL")) ||
         (killed && faults_.kills + call_failures_ >= 2 && is_left_out) ||
         (killed && faults_.kills + task_failures_ >= 4 &&
          (says("has no retries left (retries = 3)") || says("a passing fault"))) ||
         (faults_.kills + actor_failures_ >= 4 && says("was given up after") &&
          !says("could not be re")) ||
         (faults_.node_losses && has_fragile_ &&
          (says(std::string(fragile) + " was lost with node") || has_no_lineage)) ||
         (faults_.driver_losses &&
          says(std::string(fragile) + " was lost with the job's last driver")) ||
         (faults_.kills >= 4 && says("cannot be rebuilt: actor") &&
          says("was killed by SIGKILL")) ||
         (faults_.node_losses && says("its task did not finish")) ||
         // What a call had put is not made again once that call is left out.
         (faults_.node_losses && any_excused_ && faults_.kills + call_failures_ >= 2 &&
          says("did not make it when its calls were replayed")) ||
         (faults_.node_losses &&
          (any_excused_ || std::any_of(program.begin(), program.end(), is_poison)) &&
          has_no_lineage) ||
         (faults_.full_disk && (says("the disk is full") || says("could not take a copy"))) ||
         (faults_.outage >= troupe::limits::placement_wait &&
          (says("for 30 s") || says("no answer in 3 s") || says("the head has not said"))) ||
         faults_.explains_lack_of_worker(message) ||
         // These follow from an earlier error, and do not name it.
         (any_excused_ &&
          (says("the task that it was for has failed") || says("no live actor is named") ||
           says("gave up after 1000 restarts") || says("outlived its exit") ||
           says("cannot replay the call that made it")));
}

std::string referee::listing(number which) const {
  constexpr std::array verbs{"make",   "get",         "peek",  "gamble", "wait",    "drop",
                             "cancel", "reconstruct", "find",  "stop",   "compute", "sabotage",
                             "shelve", "stumble",     "touch", "stamp"};
  constexpr std::array finishes{"return", "throw", "throw once", "crash", "hang", "exit"};
  const auto& code = program[which];
  const auto list = [](const char* title, const std::vector<number>& all) {
    return all.empty() ? "" : fmt::format(" {} #{}", title, fmt::join(all, " #"));
  };
  auto text = name(which) + (code.owner != nothing ? fmt::format(" of #{}", code.owner) : "") +
              list("awaits", code.awaited) + list("is given", code.given.parts) + ':';
  for (const auto& each : code.steps)
    text += fmt::format(" {}{};", verbs.at(static_cast<std::size_t>(each.does)),
                        each.target != nothing ? fmt::format(" #{}", each.target)
                                               : list("for", each.targets));
  return fmt::format("{} {}{}{}", text, finishes.at(static_cast<std::size_t>(code.ends)),
                     list("with", code.returned.parts),
                     code.returned.padding >= troupe::limits::inline_bytes ? " (large)" : "");
}

std::string referee::name(number which) const {
  constexpr std::array roles{"driver", "task", "call", "actor", "put", "supervisor"};
  return fmt::format("{} #{}", roles.at(static_cast<std::size_t>(program[which].is)), which);
}

void referee::started(number code) {
  world::trace("runs {}", name(code));
  if (++notes_[code].starts > 1 && program[code].task.retries == 0)
    world::violation(name(code) + " has retries = 0, and started twice");
  exit_repeated_ =
      exit_repeated_ || (notes_[code].starts > 1 && program[code].ends == finish::exits);
  if (program[code].origin != code)
    world::violation(name(code) + " ran, though its argument has failed");
  if (program[code].expected == result::actor_died) {
    suspicions_.push_back(
        {name(code) + " ran, though its actor has stopped", stoppers_of(program[code].owner)});
    throw troupe::error("its actor has outlived its exit");
  }
}

void referee::check_turn(number call, const std::vector<number>& before) {
  const auto& code = program[call];
  for (const auto earlier : before) {
    if (earlier == call)
      world::violation(fmt::format("{} changed {} twice", name(call), name(code.owner)));
    if (earlier > call && program[earlier].parent == code.parent)
      world::violation(fmt::format("{} overtook {}", name(earlier), name(call)));
    if (program[earlier].ends == finish::crashes && !is_winding_up_)
      suspicions_.push_back({name(earlier) + " crashed, yet changed its actor", {earlier}});
  }
  // A call may fail for lack of room in a worker that dies before anybody hears of it, or of what
  // ran behind it.
  if (faults_.full_disk)
    std::erase_if(suspicions_, [&](const suspicion& each) {
      return each.what.ends_with("lacks " + name(call));
    });
  if (code.certain && code.follows != nothing &&
      std::find(before.begin(), before.end(), code.follows) == before.end())
    suspicions_.push_back(
        {fmt::format("{} ran on a state that lacks {}", name(call), name(code.follows)),
         {code.follows}});
}

void referee::had_effect(number call) const {
  if (notes_[call].seen)
    repeated_effect(name(call));
}

void referee::check_value(number source, std::uint64_t value) const {
  if (program[source].expected != result::value || program[source].value != value)
    world::violation(name(source) + " gave another result than in the serial run");
}

std::vector<number> referee::stoppers_of(number actor) const {
  std::vector<number> found;
  for (number each = 0; each < std::ssize(program); ++each) {
    const auto& code = program[each];
    if ((code.ends == finish::exits && code.owner == actor) ||
        std::ranges::any_of(code.steps, [&](const step& one) {
          return one.does == verb::stop && one.target == actor;
        }))
      found.push_back(each);
  }
  return found;
}

bool referee::note_if_allowed(const std::string& message) {
  const bool allowed = allows(message);
  if (allowed)
    world::trace("is excused: {}", message);
  any_excused_ = any_excused_ || allowed;
  return allowed;
}

bool referee::excuse(number code, const std::string& message) {
  const bool allowed = note_if_allowed(message);
  notes_[code].failed = notes_[code].failed || allowed;
  return allowed;
}

void referee::made(number code, troupe::object_id id) {
  // A step that the tracker never heard of leaves its id to the actor's next call.
  for (auto& each : notes_)
    each.id = each.id == id ? troupe::object_id{} : each.id;
  if (code != nothing)
    notes_[code].id = id;
}

void referee::tracked(troupe::object_id id, bool is_put, const std::string& error) {
  // As in `made`, the id may have gone to a large argument of the actor's next call.
  if (is_put && !tracked_.contains(id))
    for (number each = 0; each < std::ssize(notes_); ++each)
      if (notes_[each].id == id && program[each].is != role::put)
        notes_[each].id = {};
  if (auto& errors = tracked_[id]; !error.empty() && errors.insert(error).second)
    note_if_allowed(error);
}

void referee::driver_lost() {
  std::erase_if(tracked_, [this](const auto& each) {
    return std::ranges::none_of(each.second, std::bind_front(&referee::allows, this));
  });
}

void referee::overhear(const std::string& line) {
  if (line.starts_with(std::string("actor ") + fragile) ||
      line.find(" could not be rebuilt ") != std::string::npos)
    note_if_allowed(line);
}

bool referee::is_excused(number code) const {
  if (code == nothing)
    return false;
  const auto& own = program[code];
  const auto known = tracked_.find(notes_[code].id);
  const auto excused = [this](number other) { return is_excused(other); };
  // An error that follows from another may have been heard of first.
  const auto allowed = [this](const std::string& error) { return allows(error); };
  return notes_[code].failed ||
         (known != tracked_.end() ? std::ranges::any_of(known->second, allowed)
                                  : excused(own.parent)) ||
         excused(own.owner) || std::ranges::any_of(own.awaited, excused);
}

std::string referee::unfinished() const {
  for (number each = 1; each < std::ssize(program); ++each)
    if (program[each].certain && program[each].is != role::supervisor &&
        program[each].is != role::actor && !notes_[each].finished && !is_excused(each))
      return name(each) + " never finished";
  return {};
}

void referee::conclude() const {
  for (const auto& [what, unless] : suspicions_)
    if (std::ranges::none_of(unless, [this](number each) { return is_excused(each); }))
      world::violation(what);
}

} // namespace sim
