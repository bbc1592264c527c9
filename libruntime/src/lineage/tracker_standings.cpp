// What each task, actor and object is waiting for, in words.
#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// Beyond the roots.
constexpr std::size_t most_standings = 10'000;

standing blocked_by(std::string state, std::vector<object_id> awaits = {}) {
  return {.state = std::move(state), .awaits = std::move(awaits)};
}

standing standing_of_started(const activity& doing, const std::string& node) {
  const auto place = node.empty() ? "" : " on node " + node;
  if (!doing.blocked)
    return blocked_by("is running" + place);
  if (doing.awaits.empty())
    return blocked_by(fmt::format("is blocked{}, as in a barrier, a read of data, or a `submit` "
                                  "whose backlog is full",
                                  place));
  return {.state = fmt::format("waits{} for {}", place,
                               doing.awaits.size() == 1 ? "a result" : "results, among them"),
          .awaits = doing.awaits,
          .on = doing.on};
}

standing standing_in(const queue_report& queue, bool fits_elsewhere) {
  standing found{.state = queue.reason, .on = fits_elsewhere ? reliance::loose : reliance::any};
  std::set<std::string> others;
  for (const auto& [id, other_job] : queue.holders) {
    if (other_job.empty())
      found.awaits.push_back(id);
    else
      others.insert(printable(other_job));
  }
  if (!others.empty()) {
    found.state += fmt::format(", in another job ({})", fmt::join(others, ", "));
    found.on = reliance::loose;
  }
  if (queue.size > 1)
    found.state += fmt::format(" ({} such tasks are queued there)", queue.size);
  return found;
}

} // namespace

standing tracker::hindrance_of(const object_record& object) {
  const auto& task = *object.task;
  standing lacking{.state = "waits for its arguments"};
  for (const auto id : task.spec.inputs)
    if (lacking.awaits.size() < most_awaits_listed && (!find(id)->contents || find(id)->lost()))
      lacking.awaits.push_back(id);
  if (!lacking.awaits.empty())
    return lacking;
  if (task.state == task_state::placed)
    return {};
  if (task.state == task_state::unplaced)
    return blocked_by(fmt::format("needs {}, and every node that has as much is down",
                                  describe(settings_of(task.spec).needs)));
  if (task.spec.kind == task_kind::allocate)
    return blocked_by(allocations_.describe_wait(object.id));
  if (is_detached(task.spec.actor))
    return head_.answers() ? standing{}
           : head_.link()  ? blocked_by("waits, as " + head_.trouble())
                           : blocked_by("waits for the head, which is down");
  if (task.missing > 0 || !is_call(task.spec.kind))
    return blocked_by("waits for the driver to take a copy of an argument");
  const auto& target = *find(task.spec.actor);
  if (!target.actor)
    return blocked_by("waits for a supervisor's children to end");
  if (target.task)
    return blocked_by("waits for its actor's constructor", {target.id});
  const auto& actor = *target.actor;
  if (actor.phase != actor_phase::serving)
    return blocked_by("waits for its actor to be restarted");
  const auto next = task.state == task_state::admitted ? actor.admitted.front()
                                                       : actor.held.at(task.spec.parent).front();
  if (next == object.id)
    return {};
  return blocked_by(fmt::format("waits its turn at {}, behind", subject_of(actor.origin)), {next});
}

standing tracker::standing_of_task(const object_record& object, const findings& found) {
  const auto& task = *object.task;
  const auto* host = is_call(task.spec.kind) ? find(task.spec.actor)->actor.get() : nullptr;
  const bool has_node = host != nullptr ? host->node.has_value() : task.state == task_state::placed;
  const auto node = host != nullptr ? host->node.value_or(0) : task.node;
  const auto node_name = has_node ? nodes_[node].about.name : "";
  if (const auto doing = found.started.find(object.id); doing != found.started.end())
    return standing_of_started(doing->second, node_name);
  if (auto why = hindrance_of(object); !why.state.empty())
    return why;
  if (!has_node)
    return blocked_by("has been sent to a detached actor, which has yet to answer");
  const auto& needs = settings_of(task.spec).needs;
  const auto is_large_enough = [&](const node_record& each) {
    return each.takes_work() && fits(needs, each.about.total);
  };
  if (const auto queues = found.queues.find(node); host == nullptr && queues != found.queues.end())
    for (const auto& each : queues->second)
      if (each.needs == needs)
        return standing_in(
            each, std::count_if(nodes_.all().begin(), nodes_.all().end(), is_large_enough) > 1);
  return blocked_by(
      fmt::format("is on node {}, and waits for {}", node_name,
                  host != nullptr ? "a CPU" : "its turn, or for its arguments' bytes"));
}

standing tracker::standing_of_actor(const actor_record& actor) {
  if (actor.death)
    return blocked_by("has ended: " + headline(failure_in(*actor.death)));
  if (!actor.node)
    return blocked_by("is down, and waits for its supervisor to restart it");
  const auto& needs = settings_of(actor.origin).needs;
  auto place = "on node " + nodes_[*actor.node].about.name;
  if (needs_devices(needs))
    place += fmt::format(", where it keeps {} for as long as it lives",
                         describe({0, needs.gpus, needs.custom}));
  if (actor.leaving)
    return blocked_by("is stopping " + place);
  if (actor.phase != actor_phase::serving)
    return blocked_by("is replaying its calls " + place);
  if (actor.admitted.empty())
    return blocked_by("is idle " + place);
  return blocked_by(fmt::format("is {}, and has {}, first", place,
                                counted(std::ssize(actor.admitted), "unfinished call")),
                    {actor.admitted.front()});
}

standing tracker::standing_of_value(const object_record& object) {
  if (const auto problem = object.obstacle())
    return blocked_by("has an error: " + headline(failure_in(*problem)));
  if (object.rebuilding()) {
    const auto& lineage = *object.lineage;
    return blocked_by("is lost, and is being rebuilt by",
                      {lineage.recipe ? lineage.recipe->spec.id : lineage.actor});
  }
  if (object.lost())
    return blocked_by(object.can_be_rebuilt() ? "has no copy, and will be rebuilt if it is needed"
                                              : "is lost");
  if (!is_stored(object.contents))
    return blocked_by(object.maker_kind == task_kind::supervise ? "is in the driver" : "is ready");
  std::vector<std::string> places;
  places.reserve(object.copies.size());
  for (const auto& each : object.copies)
    places.push_back(nodes_[each.node].about.name);
  return blocked_by(fmt::format("is ready, and has {} on node {}",
                                format_size(object.contents->stored_size),
                                fmt::join(places, " and ")));
}

standing tracker::standing_of(object_id id, const findings& found) {
  const auto* object = find(id);
  standing now;
  if (id == object_id{}) {
    const auto doing = found.started.find(id);
    now = doing == found.started.end() ? blocked_by("is not waiting for any ref")
                                       : standing_of_started(doing->second, {});
    now.subject = "the driver";
  } else if (object == nullptr || (!object->task && !object->actor && !object->contents)) {
    now = {.subject = "a task",
           .state = "is not with any node: it is queued in the driver, or has just finished"};
  } else if (object->task) {
    const auto& spec = object->task->spec;
    now = standing_of_task(*object, found);
    now.subject = subject_of(spec);
    if (settings_of(spec).timeout_ns > 0 && found.started.contains(id))
      now.on = reliance::loose;
    std::copy_n(spec.inputs.begin(), std::min(spec.inputs.size(), most_awaits_listed),
                std::back_inserter(now.inputs));
  } else {
    now = object->actor ? standing_of_actor(*object->actor) : standing_of_value(*object);
    now.subject = object->actor ? subject_of(object->actor->origin)
                                : subject_of(object->maker_kind, object->maker, {});
    now.settled = true;
  }
  now.id = id;
  if (now.subject.empty())
    now.subject = "object";
  return now;
}

object_id tracker::find_named(const std::string& name, const findings& found) const {
  if (const auto named = names_.find(name); named != names_.end())
    return named->second;
  std::map<function_id, bool> matches;
  object_id best;
  for (const auto& [id, object] : objects_) {
    const auto* spec = object->task                             ? &object->task->spec
                       : object->actor && !object->actor->death ? &object->actor->origin
                                                                : nullptr;
    if (spec == nullptr)
      continue;
    const auto [match, fresh] = matches.try_emplace(spec->function);
    if (fresh)
      match->second = names_function(name, function_name(spec->function));
    if (!match->second && settings_of(*spec).name != name)
      continue;
    if (found.started.contains(id))
      return id;
    best = best == object_id{} ? id : std::min(best, id);
  }
  return best;
}

account tracker::account_of(const inquiry& about, const findings& found) {
  account said{.token = about.token, .incomplete = !found.complete};
  auto& roots = said.roots;
  if (about.id != object_id{} || !about.name.empty()) {
    const auto id = about.name.empty() ? about.id : find_named(about.name, found);
    if (const auto* object = find(id); object != nullptr && !object->placeholder)
      roots.push_back(id);
  } else {
    roots.emplace_back();
    const auto add = [&](task_id id) {
      if (const auto* object = find(id); object != nullptr && object->task)
        roots.push_back(id);
    };
    for (const auto& [node, queues] : found.queues)
      for (const auto& each : queues)
        add(each.first);
    std::for_each_n(unplaced_.begin(), std::min(unplaced_.size(), most_standings), add);
    for (const auto& [id, doing] : found.started)
      add(id);
  }
  auto order = roots;
  id_set seen(order.begin(), order.end());
  for (std::size_t next = 0; next < std::min(order.size(), roots.size() + most_standings); ++next) {
    const auto& added = said.all.emplace_back(standing_of(order[next], found));
    for (const auto id : added.awaits)
      if (seen.insert(id).second)
        order.push_back(id);
    for (const auto id : added.inputs)
      if (seen.insert(id).second)
        order.push_back(id);
  }
  return said;
}

} // namespace troupe::lineage
