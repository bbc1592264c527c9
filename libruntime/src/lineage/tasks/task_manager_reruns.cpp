// Reruns that go another way than their first runs did.
#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

using namespace protocol;

failure divergence_of(const task_spec& spec, const std::string& how) {
  return failure_of(spec, failure_kind::diverged,
                    how + ", and what its first run did cannot be undone; put what may differ "
                          "between runs in troupe::once");
}

void task_manager::abort(object_record& object, const failure& cause) {
  if (object.task->aborted())
    return;
  if (const auto node = object.host())
    abort_on(*node, object, cause);
  else
    end(object, failed_value(cause));
}

void task_manager::diverged(object_record& object, const std::string& how) {
  object.task->cursor.diverged = true;
  abort(object, divergence_of(object.task->spec, how));
}

void task_manager::disown(object_record& object) {
  object.task->cursor.diverged = object.task->more().disowned = true;
  abort(object, failure_of(object.task->spec, failure_kind::diverged,
                           "was stopped, as the run that submitted it has been thrown away"));
}

bool task_manager::throw_away(const step_range& range) {
  const auto found = harmless_descendants(job_.objects, range);
  if (!found)
    return false;
  for (const auto id : *found)
    disown(job_.objects.at(id));
  return true;
}

void task_manager::compare_runs(object_record& object, protocol::finished& record) {
  auto& task = *object.task;
  const auto differs = [&](const std::string& how) {
    task.cursor.diverged = true;
    task.more().abort_cause =
        failed_value(divergence_of(task.spec, "was rerun, and this time " + how));
  };
  if (task.cursor.reached < task.cursor.high &&
      !throw_away({object.id, task.steps.get(), task.cursor.reached, task.cursor.high}))
    differs("ended sooner");
  else if (task.extras && task.extras->earlier_result != 0 &&
           task.extras->earlier_result != digest_of(*record.result))
    differs("gave another result");
}

bool task_manager::start_over(object_record& object) {
  auto& task = *object.task;
  auto& more = task.more();
  if (more.disowned || !more.cancellers.empty() ||
      failure_in(*more.abort_cause).kind != failure_kind::diverged)
    return false;
  if (more.earlier_result != 0) {
    // Its parent's rerun would mix the new result with what others have made of the old one.
    if (auto* parent = job_.objects.find_unfinished(task.spec.parent);
        parent != nullptr && !parent->actor && !parent->task->cursor.diverged)
      diverged(*parent,
               "was rerun, and this time " + subject_of(task.spec) + " gave it another result");
    return false;
  }
  const bool unseen = task.is_rebuild()
                          ? more.owed == object.id && object.readers == 0 && object.lost()
                          : !object.contents;
  if (!unseen || !throw_away({object.id, task.steps.get(), more.first_step, task.cursor.high}))
    return false;
  job_.history.note(history::mark_kind::recovery, object.id, {},
                    subject_of(task.spec) + " starts over, as its rerun has gone another way");
  placer_.take_back(object);
  steps_.unpin_all(task.cursor);
  task.cursor = {.high = task.cursor.high, .reached = task.cursor.high};
  more.first_step = task.cursor.high;
  more.abort_cause = nullptr;
  // Without this record, a later run would take the ids of the first.
  if (task.steps)
    task.steps->once = true;
  ++task.attempt;
  schedule(object);
  return true;
}

} // namespace troupe::lineage
