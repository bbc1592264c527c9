// What the home keeps so that a task can run again without doing anything twice that must not be.
// A rerun gives its children the same ids, so a child that is still on record is simply found.
#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

task_record* tracker::rerunnable(task_id id) const {
  auto* object = find(id);
  if (object == nullptr || !object->task || object->actor)
    return nullptr;
  auto& task = *object->task;
  return settings_of(task.spec).retries == 0 || (task.extras && task.extras->forgot) ? nullptr
                                                                                     : &task;
}

bool tracker::retain_for_rerun(task_id parent, object_id child) {
  auto* task = rerunnable(parent);
  if (task == nullptr)
    return false;
  task->more().retained.push_back(child);
  pin(child);
  charge_for_rerun(parent, sizeof(object_record) + sizeof(value));
  return true;
}

void tracker::charge_for_rerun(task_id parent, std::uint64_t bytes) {
  auto* task = rerunnable(parent);
  if (task == nullptr || (task->more().retained_bytes += bytes) <= limits::rerun_bytes)
    return;
  task->extras->forgot = true;
  // A rerun that has been granted already may have yet to come to them.
  if (task->attempt > 0)
    return;
  for (const auto child : std::exchange(task->extras->retained, {}))
    unpin(child);
}

value_ptr tracker::cannot_rerun(const task_record& task, const value_ptr& cause) {
  auto last = cause ? failure_in(*cause)
                    : failure_of(task.spec, failure_kind::worker_crashed, "lost its worker");
  if (last.kind == failure_kind::worker_crashed)
    last.text += fmt::format(", and cannot be rerun: the results of its calls passed the limit of "
                             "{}, so it would repeat them",
                             format_size(limits::rerun_bytes));
  return failed_value(last);
}

void tracker::hold_for_rerun(task_record& task) {
  auto& more = task.more();
  for (const auto actor : std::exchange(more.spawned, {}))
    retain_for_rerun(task.spec.id, actor);
  // Otherwise a child that crashed could finish and be freed before its parent is back, only to be
  // submitted afresh and crash again. Results that a lost node could spoil are better made anew.
  const auto worth_keeping = [](const object_record& child) {
    const auto& result = child.contents;
    if (child.unused() || child.maker == no_function || child.maker_kind != task_kind::function)
      return false;
    return !result || (is_failure(result) ? failure_in(*result).kind != failure_kind::cancelled
                                          : !is_stored(result) && result->contains.empty());
  };
  const auto earlier = std::exchange(more.inherited, {});
  id_source children(task.spec.id);
  for (auto id = children.next(); id.high == task.last_child.high && id.low <= task.last_child.low;
       id = children.next())
    if (const auto* child = find(id); child != nullptr && worth_keeping(*child))
      pin(more.inherited.emplace_back(id));
  for (const auto id : earlier)
    unpin(id);
}

void tracker::note_spawned(const object_record& actor) {
  const auto parent = actor.actor->origin.parent;
  auto* task = rerunnable(parent);
  // A crash is reported before the handles that died with it, but an exception after them.
  if (task != nullptr && settings_of(task->spec).retry_exceptions)
    retain_for_rerun(parent, actor.id);
  else if (task != nullptr)
    task->more().spawned.insert(actor.id);
}

/// Spawned afresh, it would lack the calls that the rerun finds done.
bool tracker::keep_for_rerun(object_record& actor) {
  const auto& origin = actor.actor->origin;
  auto* task = rerunnable(origin.parent);
  if (task == nullptr || task->more().spawned.erase(actor.id) == 0)
    return false;
  if (!actor.actor->death)
    actor.actor->death = failed_value(failure_of(
        origin, failure_kind::actor_died, "had stopped before the task that spawned it was rerun"));
  return retain_for_rerun(origin.parent, actor.id);
}

void tracker::diverged(task_id parent, const std::string& how) {
  if (auto* object = find(parent); object != nullptr && object->task && !object->actor)
    abort(*object, failure_of(object->task->spec, failure_kind::object_lost,
                              "was rerun, and this time " + how +
                                  "; code that is rerun must be deterministic"));
}

} // namespace troupe::lineage
