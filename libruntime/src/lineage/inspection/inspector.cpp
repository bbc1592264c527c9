#include "lineage/inspection/inspector.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// How many objects a report lists beyond its roots.
constexpr std::size_t most_listed = 10'000;

object_status blocked_by(std::string state, std::vector<object_id> awaits = {}) {
  return {.state = std::move(state), .awaits = std::move(awaits)};
}

object_status status_of_started(const activity& doing, const std::string& node) {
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

object_status status_in(const queue_report& queue, bool fits_elsewhere) {
  object_status found{.state = queue.reason,
                      .on = fits_elsewhere ? reliance::loose : reliance::any};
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

object_status inspector::blocker_of(const object_record& object) const {
  const auto& task = *object.task;
  if (task.is_deferred())
    return job_.builtins.status_of(object);
  object_status lacking{.state = "waits for its arguments"};
  for (const auto id : task.spec.inputs)
    if (lacking.awaits.size() < most_awaits_listed &&
        (!job_.objects.at(id).contents || job_.objects.at(id).lost()))
      lacking.awaits.push_back(id);
  if (!lacking.awaits.empty())
    return lacking;
  if (task.state() == task_state::placed)
    return {};
  if (task.state() == task_state::unplaced)
    return blocked_by(fmt::format("needs {}, and every node that has as much is down",
                                  describe(settings_of(task.spec).needs)));
  if (task.is_held)
    return blocked_by("waits for its durable actor's steps to be stored");
  if (task.spec.kind == task_kind::allocate)
    return blocked_by(job_.slots.describe_wait(object.id));
  if (is_durable(task.spec.actor)) {
    const auto obstacle = job_.owners.obstacle_of(object.id);
    return obstacle.empty() ? object_status{} : blocked_by("is held up: " + obstacle);
  }
  if (task.missing > 0 || !is_call(task.spec.kind))
    return blocked_by("waits for the driver to take a copy of an argument");
  const auto& target = job_.objects.at(task.spec.actor);
  if (!target.actor)
    return blocked_by("waits for a supervisor's children to end");
  if (target.task)
    return blocked_by("waits for its actor's constructor", {target.id});
  const auto& actor = *target.actor;
  if (actor.phase() != actor_phase::serving)
    return blocked_by("waits for its actor to be restarted");
  const auto next = task.state() == task_state::admitted
                        ? actor.admitted.front()
                        : actor.held.at(caller_of(task.spec)).front();
  if (next == object.id)
    return {};
  return blocked_by(fmt::format("waits its turn at {}, behind", subject_of(actor.origin)), {next});
}

object_status inspector::status_of_task(const object_record& object,
                                        const survey_result& found) const {
  const auto& task = *object.task;
  const auto* host =
      is_call(task.spec.kind) ? job_.objects.at(task.spec.actor).actor.get() : nullptr;
  const auto node = host != nullptr ? host->node() : object.host();
  const auto node_name = node ? job_.nodes.name_of(*node) : "";
  if (const auto doing = found.started.find(object.id); doing != found.started.end())
    return status_of_started(doing->second, node_name);
  if (auto why = blocker_of(object); !why.state.empty())
    return why;
  if (!node)
    return blocked_by("has been sent to a durable actor, which has yet to answer");
  const auto& needs = settings_of(task.spec).needs;
  const auto is_large_enough = [&](const node_record& each) {
    return each.takes_work() && fits(needs, each.about.total);
  };
  if (const auto queues = found.queues.find(*node); host == nullptr && queues != found.queues.end())
    for (const auto& each : queues->second)
      if (each.needs == needs)
        return status_in(each, std::ranges::count_if(job_.nodes.all(), is_large_enough) > 1);
  return blocked_by(
      fmt::format("is on node {}, and waits for {}", node_name,
                  host != nullptr ? "a CPU" : "its turn, or for its arguments' bytes"));
}

object_status inspector::status_of_actor(const actor_record& actor) const {
  if (actor.death())
    return blocked_by("has ended: " + headline(failure_in(*actor.death())));
  if (!actor.node())
    return blocked_by("is down, and waits for its supervisor to restart it");
  const auto& needs = actor.needs();
  auto place = "on node " + job_.nodes.name_of(*actor.node());
  if (needs_devices(needs))
    place += fmt::format(", where it keeps {} for as long as it lives",
                         describe({0, needs.gpus, needs.custom}));
  if (actor.leaving())
    return blocked_by("is stopping " + place);
  if (actor.phase() != actor_phase::serving)
    return blocked_by("is replaying its calls " + place);
  if (actor.admitted.empty())
    return blocked_by("is idle " + place);
  return blocked_by(fmt::format("is {}, and has {}, first", place,
                                counted(std::ssize(actor.admitted), "unfinished call")),
                    {actor.admitted.front()});
}

object_status inspector::status_of_value(const object_record& object) const {
  if (const auto problem = object.obstacle())
    return blocked_by("has an error: " + headline(failure_in(*problem)));
  if (object.rebuilding())
    return blocked_by("is lost, and is being rebuilt by", {object.rebuilder()});
  if (object.lost())
    return blocked_by(object.can_be_rebuilt() ? "has no copy, and will be rebuilt if it is needed"
                                              : "is lost");
  if (!is_stored(object.contents))
    return blocked_by(object.maker_kind == task_kind::supervise ? "is in the driver" : "is ready");
  std::vector<std::string> places;
  places.reserve(object.copies.size());
  for (const auto& each : object.copies)
    places.push_back(job_.nodes.name_of(each.node));
  return blocked_by(fmt::format("is ready, and has {} on node {}",
                                format_size(object.contents->stored_size),
                                fmt::join(places, " and ")));
}

object_status inspector::status_of(object_id id, const survey_result& found) const {
  const auto* object = job_.objects.find(id);
  object_status now;
  if (id == object_id{}) {
    const auto doing = found.started.find(id);
    now = doing == found.started.end() ? blocked_by("is not waiting for any ref")
                                       : status_of_started(doing->second, {});
    now.subject = "the driver";
  } else if (object == nullptr || (!object->task && !object->actor && !object->contents)) {
    now = {.subject = "a task",
           .state = "is not with any node: it is queued in the driver, or has just finished"};
  } else if (object->task) {
    const auto& spec = object->task->spec;
    now = status_of_task(*object, found);
    now.subject = subject_of(spec);
    if (const auto* said = job_.progress.of(id))
      now.state = fmt::format("has done {} of {}, and {}", said->done, said->total, now.state);
    if (settings_of(spec).timeout_ns > 0 && found.started.contains(id))
      now.on = reliance::loose;
    std::copy_n(spec.inputs.begin(), std::min(spec.inputs.size(), most_awaits_listed),
                std::back_inserter(now.inputs));
  } else {
    now = object->actor ? status_of_actor(*object->actor) : status_of_value(*object);
    now.subject = object->actor ? subject_of(object->actor->origin)
                                : subject_of(object->maker_kind, object->maker, {});
    now.settled = true;
  }
  now.id = id;
  if (now.subject.empty())
    now.subject = "object";
  return now;
}

object_id inspector::find_named(const std::string& name, const survey_result& found) const {
  if (const auto named = job_.actors.lives.names.find(name); named != job_.actors.lives.names.end())
    return named->second;
  std::map<function_id, bool> matches;
  object_id best;
  for (const auto& [id, object] : job_.objects.all()) {
    const auto* spec = object->task              ? &object->task->spec
                       : object->is_live_actor() ? &object->actor->origin
                                                 : nullptr;
    if (spec == nullptr)
      continue;
    const auto [match, fresh] = matches.try_emplace(spec->function);
    if (fresh)
      match->second = is_name_of(name, function_name(spec->function));
    if (!match->second && settings_of(*spec).name != name)
      continue;
    if (found.started.contains(id))
      return id;
    best = best == object_id{} ? id : std::min(best, id);
  }
  return best;
}

wait_report inspector::report(const inquiry& about, const survey_result& found) const {
  wait_report said{.token = about.token, .incomplete = !found.complete};
  auto& roots = said.roots;
  if (about.id != object_id{} || !about.name.empty()) {
    const auto id = about.name.empty() ? about.id : find_named(about.name, found);
    if (const auto* object = job_.objects.find(id); object != nullptr && !object->placeholder)
      roots.push_back(id);
  } else {
    roots.emplace_back();
    const auto add = [&](task_id id) {
      if (job_.objects.find_unfinished(id) != nullptr)
        roots.push_back(id);
    };
    for (const auto& [node, queues] : found.queues)
      for (const auto& each : queues)
        add(each.first);
    std::for_each_n(job_.placement.unplaced.begin(),
                    std::min(job_.placement.unplaced.size(), most_listed), add);
    for (const auto& [id, doing] : found.started)
      add(id);
  }
  auto order = roots;
  id_set seen(order.begin(), order.end());
  for (std::size_t next = 0; next < std::min(order.size(), roots.size() + most_listed); ++next) {
    const auto& added = said.all.emplace_back(status_of(order[next], found));
    for (const auto* ids : {&added.awaits, &added.inputs})
      for (const auto id : *ids)
        if (seen.insert(id).second)
          order.push_back(id);
  }
  return said;
}

bool inspector::is_stalled() const {
  if (!job_.owners.idle())
    return false;
  const auto& nodes = job_.nodes.all();
  const bool running = std::ranges::any_of(nodes, [](auto& node) { return node.load.running > 0; });
  const bool queued = std::ranges::any_of(nodes, [](auto& node) { return node.load.queued > 0; });
  const auto has_queue = [](const auto& item) {
    return item.second->actor && item.second->actor->admitted.size() > 1;
  };
  return !running ||
         !(queued || std::any_of(job_.objects.all().begin(), job_.objects.all().end(), has_queue));
}

bool inspector::is_unfinished(const object_record& object) const {
  if (!object.task || object.contents || object.task->is_deferred())
    return false;
  const auto& spec = object.task->spec;
  // On a cluster, such a call is stored as the job ends. A resumed job would send it again.
  const bool is_with_owner = job_.settings.has_head && !job_.gate.is_resumable &&
                             job_.owners.is_pending(object.id) &&
                             job_.owners.obstacle_of(object.id).empty();
  return spec.depth <= 1 && !is_with_owner &&
         (spec.kind == task_kind::function || spec.kind == task_kind::call);
}

std::vector<const task_spec*> inspector::unfinished() const {
  std::vector<const task_spec*> all;
  std::map<function_id, bool> is_ours;
  for (const auto& [id, object] : job_.objects.all()) {
    if (!is_unfinished(*object))
      continue;
    const auto& spec = object->task->spec;
    const auto [known, fresh] = is_ours.try_emplace(spec.function);
    if (fresh)
      known->second = function_name(spec.function).starts_with("troupe::");
    if (!known->second)
      all.push_back(&spec);
  }
  return all;
}

std::string inspector::describe_unfinished() const {
  auto all = unfinished();
  // What durable actors have under way is stored.
  std::erase_if(all, [this](const task_spec* each) {
    return each->root != object_id{} || is_durable(each->actor) || job_.durable.covers(each->actor);
  });
  if (all.empty())
    return {};
  return fmt::format("the job ends with {} unfinished {}, such as {}; `get` or `cancel` them first",
                     all.size(), all.size() == 1 ? "task or call" : "tasks or calls",
                     subject_of(*std::ranges::min(all, {}, &task_spec::id)));
}

} // namespace troupe::lineage
