#include "lineage/tasks/task_manager.hpp"

#include <fmt/core.h>

#include "core/functions.hpp"
#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;
using history::mark_kind;

namespace {

constexpr const char* gives_another_result =
    " gives another result when it is rerun, and the first has been read";

failure because(std::string text) { return {failure_kind::worker_crashed, std::move(text)}; }

} // namespace

task_record& task_manager::begin(object_record& object, std::shared_ptr<task_record> task) {
  invariant(!object.task, "an object has one task at a time");
  object.task = std::move(task);
  object.task->serial = next_serial();
  job_.history.begun(object.task->spec);
  if (const auto root = object.task->spec.root; root != object_id{})
    ++open_roots[root];
  for_each_held(object.task->spec, [&](object_id id) { job_.objects.pin(id); });
  return *object.task;
}

void task_manager::schedule(object_record& object, std::optional<node_index> target) {
  placer::outcome got{.error = placer_.prepare(object, input_need::any_copy)};
  if (!got.error && object.task->missing == 0)
    got = placer_.place(object, target);
  if (got.error)
    end(object, std::move(got.error));
  else if (got.node)
    assign(*got.node, *object.task);
}

void task_manager::assign(node_index node, task_record& task) {
  task.again = task.again || task.repeated || task.cursor.high > 0;
  rerun_ptr again;
  if (task.again)
    again = std::make_shared<rerun>(
        rerun{.first_step = task.first_step(),
              .recorded = task.repeated ? UINT64_MAX : task.cursor.high,
              .keep_result = task.is_rebuild() && task.extras->owed == task.spec.id,
              .entitled = task.is_rebuild(),
              .finished_before =
                  task.repeated || task.is_rebuild() || job_.objects.at(task.spec.id).contents});
  task.spec.claims_start = job_.gate.is_resumable && settings_of(task.spec).retries == 0;
  const bool alone = task.extras && task.extras->suspect;
  job_.nodes[node].out.add_fields<protocol::assign>(task.spec, placer_.inputs_of(task),
                                                    task.attempt, alone, again, delivery::closing);
}

void task_manager::finished(node_index from, object_record& object, protocol::finished&& record) {
  auto& task = *object.task;
  const auto digest = record.result->digest;
  if (task.again && !task.cursor.diverged && !is_failure(record.result))
    compare_runs(object, record);
  if (task.cursor.diverged) {
    record.result = task.extras->abort_cause;
    if (record.serial != 0 && !object.contents)
      job_.nodes[from].out.add(drop{record.id, std::exchange(record.serial, 0)});
    else
      job_.copies.offer(from, record.id, std::exchange(record.serial, 0), digest);
    if (start_over(object))
      return;
  }
  job_.history.ran(task.spec, task.attempt, from, record.took, record.result, false);
  if (task.attempt > 0 && task.extras && !task.is_rebuild() && !is_failure(record.result))
    job_.history.note(
        mark_kind::recovery, task.spec.id, job_.nodes.name_of(from),
        fmt::format("{} has finished at attempt {}", subject_of(task.spec), task.attempt + 1));
  // A result that somebody has read wins over any later one.
  if (object.contents) {
    if (object.lost() && object.rebuilding() && object.readers == 0 && is_stored(record.result) &&
        digest != object.contents->digest) {
      job_.objects.replace(object, record.result);
      object.lineage->varies = true;
    }
    job_.copies.offer(from, record.id, record.serial, digest);
    discard(object, record.result);
    return;
  }
  if (is_stored(record.result) && (job_.gate.is_resumable || !job_.nodes.is_driver(from)) &&
      settings_of(task.spec).retries > 0)
    object.more().recipe = object.task;
  const auto ended =
      end(object, std::move(record.result), task.again ? std::nullopt : std::optional(from));
  job_.copies.add(from, record.id, record.serial);
  if (job_.gate.is_resumable && ended.use_count() > 1)
    weigh_products(ended, record.took.length_ns);
}

void task_manager::retry(object_record& object, blame verdict, const value_ptr& cause) {
  auto& task = *object.task;
  auto last = cause ? failure_in(*cause)
                    : failure_of(task.spec, failure_kind::worker_crashed, "lost its worker");
  const bool crash = last.kind != failure_kind::task_failed;
  job_.history.ran(task.spec, task.attempt, task.node(), {}, cause, true);
  if (cause && verdict != blame::bystander)
    job_.history.note(crash ? mark_kind::crash : mark_kind::failure, task.spec.id,
                      job_.nodes.name_of(task.node()), headline(last), last.stack);
  placer_.take_back(object);
  if (task.cursor.diverged && start_over(object))
    return;
  auto& more = task.more();
  const auto give_up = [&](const std::string& why) {
    last.text += crash ? ", and " + why : "";
    end(object, failed_value(last));
  };
  if (!task.aborted() && task.lost_journal())
    return give_up("cannot be rerun: its journal passed the limit of " +
                   format_size(job_.settings.journal_bytes));
  const int retries = settings_of(task.spec).retries;
  // One that is killed while it waits may yet be at fault, as by the memory that it holds.
  const bool guilty = verdict == blame::culprit ||
                      (verdict == blame::suspect && task.attempt >= 4 * most_coincidences);
  if (!task.aborted() && cause && (retries == 0 || guilty)) {
    if (more.retries_used == retries)
      return give_up(fmt::format("has no retries left (retries = {})", retries));
    ++more.retries_used;
    if (crash)
      job_.warn_sparingly(
          fmt::format("{}; retry {} of {}", headline(last), more.retries_used, retries));
    // It will most likely crash again, and should take nothing else with it.
    more.suspect = more.suspect || crash;
  }
  ++task.attempt;
  more.suspect = more.suspect || verdict == blame::suspect ||
                 (verdict == blame::bystander && is_too_often_near(task));
  task.cursor.reached = task.first_step();
  steps_.pin_for_rerun(task.cursor, object.id, task.first_step());
  schedule(object);
}

bool task_manager::is_too_often_near(const task_record& bystander) {
  if (bystander.attempt < most_coincidences)
    return false;
  // A million coroutines may wait in one worker, so each of its deaths sets only one apart.
  if (const auto* function = find_function(bystander.spec.function);
      function == nullptr || !function->is_coroutine)
    return true;
  const bool has_room = coroutines_set_apart_ + most_coincidences <= bystander.attempt;
  coroutines_set_apart_ += has_room ? 1 : 0;
  return has_room;
}

void task_manager::rebuild(object_record& lost) {
  const auto recipe = lost.lineage->recipe;
  if (job_.objects.is_put_of_main(lost))
    return; // Its rerun has yet to come to that step.
  if (!recipe)
    return job_.copies.give_up(
        lost, because(lost.unreplicable()
                          ? "its lineage was not kept, and the driver could not take a copy"
                          : "what made it is never rerun (a task with retries = 0, an actor "
                            "without recover::state, a call that crashed twice, a constructor "
                            "that threw, or a thread of the program's own)"));
  if (auto* running = job_.objects.find_unfinished(recipe->spec.id))
    return running->task->more().wanted.push_back(lost.id);
  auto& more = recipe->more();
  if (lost.lineage->varies && lost.readers > 0)
    more.unrepeatable = because(subject_of(recipe->spec) + gives_another_result);
  if (more.unrepeatable)
    return job_.copies.give_up(lost, *more.unrepeatable);
  if (recipe->lost_journal())
    return job_.copies.give_up(
        lost,
        because(fmt::format("the journal of {} passed the limit of {}", subject_of(recipe->spec),
                            format_size(job_.settings.journal_bytes))));
  more.wanted = {more.owed = lost.id};
  lost.lineage->owed = true;
  more.retries_used = 0;
  recipe->cursor.reached = recipe->first_step();
  recipe->again = true;
  ++recipe->attempt;
  // Only a put outlives the record of its maker.
  auto [maker, fresh] = job_.objects.create(recipe->spec.id);
  if (fresh) {
    maker.digest = digest_of(recipe->spec);
    maker.maker = recipe->spec.function;
    maker.once = true;
    maker.is_hosted = lost.is_hosted;
  }
  begin(maker, recipe);
  schedule(maker);
}

std::shared_ptr<task_record> task_manager::end(object_record& object, value_ptr outcome,
                                               std::optional<node_index> knows) {
  if (object.contents)
    return discard(object, outcome);
  if (is_failure(outcome) && object.task->repeated && object.maker_kind != task_kind::builtin) {
    // An exception is taken to be the one that it threw before.
    auto cause = failure_in(*outcome);
    cause.of_rerun = cause.kind != failure_kind::task_failed;
    outcome = failed_value(cause);
  }
  job_.objects.settle(object, std::move(outcome), knows);
  answer_cancellers(*object.task, is_cancellation(object.contents));
  return retire(object, object.contents, true);
}

void task_manager::abort_on(node_index node, object_record& object, const failure& cause) {
  object.task->more().abort_cause = failed_value(cause);
  job_.nodes[node].out.add(abort_task{object.id, object.task->spec.actor, cause});
}

void task_manager::answer_cancellers(task_record& task, bool cancelled) {
  if (task.extras)
    for (const auto& each : std::exchange(task.extras->cancellers, {}))
      job_.nodes.reply(each, cancelled);
}

std::shared_ptr<task_record> task_manager::retire(object_record& object, const value_ptr& outcome,
                                                  bool first) {
  if (!is_call(object.task->spec.kind))
    placer_.take_back(object);
  auto task = std::move(object.task);
  job_.history.ended(task->spec, is_failure(outcome));
  if (const auto root = task->spec.root; root != object_id{} && --open_roots.at(root) == 0)
    open_roots.erase(ended_roots.emplace_back(root));
  if (first && (task->spec.kind == task_kind::function || task->spec.kind == task_kind::call))
    finished_count += object.is_hosted || is_failure(outcome) ? 0 : 1;
  if (task->kin.end(is_failure(outcome)))
    job_.objects.has_new_orphans = true;
  const bool is_recipe = task.use_count() > 1;
  // Whoever wants a lost object hears why it is not rebuilt.
  if (task->is_rebuild() || (task->extras && task->extras->disowned))
    object.unread = false;
  if (is_recipe || task->extras)
    end_recipe_run(*task, outcome, first && is_recipe);
  for_each_held(task->spec, [&](object_id id) {
    if (is_recipe)
      job_.objects.retain(id);
    job_.objects.unpin(id);
  });
  steps_.unpin_all(task->cursor);
  if (task->aborted() && !task->cursor.diverged)
    task->extras->abort_cause = nullptr;
  if (first && object.step != 0 && !object.once) {
    object.once = (task->steps && (task->steps->once || task->steps->open > 0)) ||
                  (is_failure(outcome) && failure_in(*outcome).kind != failure_kind::task_failed);
    if (const auto parent = object.parent.lock()) {
      job_.objects.touch(*parent);
      --parent->open;
      parent->once = parent->once || object.once;
      if (task->steps && (task->steps->last_effect > task->first_step() || task->steps->open > 0) &&
          !(task->extras && task->extras->disowned))
        parent->note_effect(object.step);
    }
  }
  job_.objects.note_if_unused(object);
  return task;
}

void task_manager::end_recipe_run(task_record& task, const value_ptr& outcome, bool first) {
  const auto problem = is_failure(outcome) ? std::optional(failure_in(*outcome)) : std::nullopt;
  const auto* owed =
      task.extras ? job_.objects.find(std::exchange(task.extras->owed, {})) : nullptr;
  if (owed != nullptr && owed->lineage && owed->lineage->owed) {
    task.extras->unrepeatable =
        problem.value_or(because(subject_of(task.spec) + gives_another_result));
  } else if (first && problem && problem->kind != failure_kind::task_failed) {
    // A rerun would go further than this did, so what it has put must do without one.
    task.more().unrepeatable = because("its task did not finish: " + describe(*problem));
    for (id_source children(task.spec.id); children.step() < task.cursor.high;)
      if (auto* child = job_.objects.find(children.next());
          child != nullptr && child->lineage && child->lineage->recipe.get() == &task)
        job_.copies.replicate(*child);
  }
  if (task.extras)
    for (const auto id : std::exchange(task.extras->wanted, {}))
      job_.copies.to_rebuild.push_back(id);
}

} // namespace troupe::lineage
