// A task's life: submitted, waiting, placed, and then finished or retried.
#include <limits>

#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A larger input is not repeated in each task that needs it.
constexpr std::size_t bulky_input = limits::kib;

} // namespace

void tracker::on(node_index from, submitted&& record) {
  const auto taker = take_step(record.spec.parent, record.spec.step);
  auto [object, fresh] = create(record.spec.id);
  object.holders.insert(from);
  const auto digest = digest_of(record.spec);
  value_ptr known;
  if (fresh) {
    object.digest = digest;
    object.maker_kind = record.spec.kind;
    object.maker = record.spec.function;
    known = enrol_child(taker, object, record);
  } else if (digest != object.digest && taker.object != nullptr) {
    diverged(taker, "submitted " + subject_of(record.spec) + " with other arguments");
  }
  watch_from(from, object);
  if (known) {
    settle(object, std::move(known));
    object.unread = false;
  } else if (fresh) {
    auto made = make_pooled<task_record>();
    made->spec = std::move(record.spec);
    made->repeated = record.repeats;
    auto& task = begin_task(object, std::move(made));
    if (record.placed) {
      task.state = task_state::placed;
      task.node = from;
      nodes_.occupy(from, settings_of(task.spec));
    } else if (is_call(task.spec.kind)) {
      order_call(object);
    } else if (task.spec.kind == task_kind::construct) {
      create_actor(object);
    } else if (task.spec.kind == task_kind::supervise) {
      create_supervisor(object);
    } else if (task.spec.kind == task_kind::allocate) {
      allocations_.begin(object.id, codec::decode<slot_wish>(task.spec.arguments));
    } else {
      schedule(object);
    }
  }
  if (taker.object != nullptr)
    end_step(taker);
}

task_record& tracker::begin_task(object_record& object, std::shared_ptr<task_record> task) {
  object.task = std::move(task);
  history_.begun(object.task->spec);
  object.task->for_each_held([&](object_id id) { pin(id); });
  return *object.task;
}

bool tracker::await_inputs(object_record& object) {
  auto& task = *object.task;
  task.state = task_state::waiting;
  task.missing = 0;
  for (const auto id : task.spec.inputs) {
    auto& input = *find(id);
    if (auto obstacle = input.obstacle()) {
      input.unread = false;
      fail(object, std::move(obstacle));
      return false;
    }
    if (lacks(object, input)) {
      input.dependants.push_back(object.id);
      ++task.missing;
    }
  }
  return true;
}

bool tracker::lacks(const object_record& dependant, object_record& input) {
  if (input.lost())
    want_copy(input);
  if (!input.contents || input.lost())
    return true;
  const auto& spec = dependant.task->spec;
  // The driver sends its bytes to the head.
  if (is_detached(spec.actor) && is_stored(input.contents) && !is_safe(input) &&
      input.contents->stored_size <= limits::detached_value_bytes &&
      !(input.lineage && input.lineage->unsecurable)) {
    secure(input);
    return true;
  }
  if (!is_exposed(input))
    return false;
  // An actor's recovery must not rest on something that one lost node could take away for good.
  const auto* actor = (is_call(spec.kind) ? *find(spec.actor) : dependant).actor.get();
  if (actor == nullptr ||
      (dependant.actor ? actor->plan().state == recover::none : actor->log.empty()))
    return false;
  secure(input);
  return true;
}

void tracker::input_settled(task_id dependant, object_record& input) {
  auto* object = find(dependant);
  if (object == nullptr || !object->task || object->task->missing == 0)
    return;
  auto& task = *object->task;
  if (auto obstacle = input.obstacle()) {
    input.unread = false;
    fail(*object, std::move(obstacle));
  } else if (lacks(*object, input)) {
    input.dependants.push_back(dependant);
  } else if (--task.missing == 0 && is_call(task.spec.kind)) {
    unblocked_callers_.emplace_back(task.spec.actor, task.spec.parent);
  } else if (task.missing == 0) {
    schedule(*object);
  }
}

void tracker::schedule(object_record& object, std::optional<node_index> target) {
  auto& task = *object.task;
  const auto& wishes = settings_of(task.spec);
  if (task.aborted())
    return fail(object, task.extras->abort_cause);
  // The node that a detached actor ran on before may have yet to join again.
  if (const auto reason =
          is_kept(object.id) && kept_->constructed ? std::nullopt : nodes_.why_never(wishes.needs))
    return fail(object, failed_value(failure_of(task.spec, failure_kind::unschedulable, *reason)));
  if (!wishes.node.empty() && !nodes_.is_configured(wishes.node) &&
      unknown_nodes_.insert(wishes.node).second)
    warn_sparingly(fmt::format("{} prefers node {}, but there is none of that name",
                               subject_of(task.spec), quoted_text(wishes.node)));
  const bool was_unplaced = task.state == task_state::unplaced;
  if (!await_inputs(object) || task.missing > 0)
    return;

  if (!target && object.actor && object.actor->reserved_on) {
    if (const auto kept = nodes_.index_of(*object.actor->reserved_on);
        kept && nodes_[*kept].takes_work())
      target = kept;
    else
      end_reservation(*object.actor);
  }
  if (!target && wishes.slot.allocation != object_id{}) {
    const auto [node, refusal] = allocations_.place(task.spec);
    if (refusal)
      return fail(object, failed_value(*refusal));
    target = node;
  }
  // To queue for another node's GPUs would hide it from a draining node that has its own to spare.
  if (!target &&
      !(object.actor && nodes_.last_resort(wishes.needs) && !nodes_.has_room_for(wishes.needs))) {
    placement::locality inputs;
    for (const auto id : task.spec.inputs) {
      const auto& input = *find(id);
      for (const auto& copy : input.copies)
        inputs[copy.node] += input.contents->stored_size;
    }
    target = nodes_.choose(wishes, inputs);
  }
  if (!target) {
    if (!was_unplaced)
      task.more().unplaced_since = now_;
    task.state = task_state::unplaced;
    return unplaced_.push_back(object.id);
  }
  task.state = task_state::placed;
  const auto node = task.node = target.value();
  ++nodes_[node].assigned;
  nodes_.occupy(node, wishes);
  // As a last resort, work goes to a node that has been told that it may leave.
  if (auto& taker = nodes_[node]; taker.has_drained()) {
    ++(object.actor ? taker.left.actors : taker.left.tasks);
    taker.out.add(taker.left);
  }
  if (object.actor)
    place_actor(object, node);
  else
    assign_task(node, object);
}

std::vector<value_ptr> tracker::inputs_of(const task_record& task) const {
  std::vector<value_ptr> inputs;
  inputs.reserve(task.spec.inputs.size());
  for (const auto id : task.spec.inputs) {
    const auto& contents = find(id)->contents;
    inputs.push_back(is_call(task.spec.kind) || contents->bytes.size() <= bulky_input ? contents
                                                                                      : nullptr);
  }
  return inputs;
}

void tracker::assign_task(node_index node, object_record& object) {
  auto& task = *object.task;
  task.again = task.again || task.repeated || task.progress.high > 0;
  rerun_ptr again;
  if (task.again)
    again = std::make_shared<rerun>(rerun{
        .recorded = task.repeated ? std::numeric_limits<std::uint64_t>::max() : task.progress.high,
        .entitled = task.extras && task.extras->owed != object_id{},
        .finished_before =
            task.repeated || object.contents || (task.extras && task.extras->owed != object_id{})});
  const bool alone = task.extras && task.extras->suspect;
  nodes_[node].out.add_fields<assign>(task.spec, inputs_of(task), task.attempt, alone, again);
}

void tracker::on(node_index from, finished&& record) {
  auto* object = find(record.id);
  if (object != nullptr && object->actor) {
    if (!object->task || object->actor->node != from)
      return;
    record_run(from, *object->task, record);
    return constructed(*object, std::move(record.result));
  }
  const auto digest = record.result->digest;
  if (object == nullptr || !object->task)
    return offer_copy(from, record.id, record.serial, digest);
  // The first result wins, even from a node that ran a duplicate.
  auto& task = *object->task;
  if (task.progress.astray)
    record.result = task.extras->abort_cause;
  record_run(from, task, record);
  if (object->contents) {
    offer_copy(from, record.id, record.serial, digest);
    return retire_task(*object, record.result, false);
  }
  if (is_call(task.spec.kind))
    log_call(from, *object, record);
  else if (is_stored(record.result) && !is_driver(from) && settings_of(task.spec).retries > 0)
    object->more().recipe = object->task;
  settle(*object, std::move(record.result), task.again ? std::nullopt : std::optional(from));
  add_copy(from, record.id, record.serial);
}

object_record* tracker::task_on(node_index node, task_id id) const {
  auto* object = find(id);
  const bool owns = object != nullptr && object->task &&
                    object->task->state == task_state::placed && object->task->node == node;
  return owns ? object : nullptr;
}

void tracker::take_back(object_record& object) {
  auto& task = *object.task;
  if (std::exchange(task.state, task_state::waiting) == task_state::placed && !object.actor)
    nodes_.vacate(task.node, settings_of(task.spec));
}

void tracker::on(node_index from, surrendered&& record) {
  const auto thief =
      record.answers_shed ? nodes_.end_shed(from, !record.ids.empty()) : std::nullopt;
  for (const auto id : record.ids) {
    auto* object = task_on(from, id);
    if (object == nullptr)
      continue;
    if (auto* actor = object->actor.get()) {
      if (actor->leaving) {
        incarnation_ended(*object, {id, ending::retired, {}});
        continue;
      }
      // The node has dropped its calls, and its reservation.
      actor->reserved_on.reset();
      unplace_actor(*actor);
      actor->phase = actor_phase::starting;
      take_back_calls(*actor, {id, ending::retired, {}});
      if (!object->task)
        continue;
    }
    const bool suits = thief && nodes_[*thief].takes_work() &&
                       fits(settings_of(object->task->spec).needs, nodes_[*thief].about.total);
    take_back(*object);
    schedule(*object, suits ? thief : std::nullopt);
  }
}

void tracker::on(node_index from, interrupted&& record) {
  if (auto* object = task_on(from, record.id))
    retry(*object, record.verdict, record.cause);
}

void tracker::retry(object_record& object, blame verdict, const value_ptr& cause) {
  auto& task = *object.task;
  record_interruption(task, verdict, cause);
  take_back(object);
  auto& more = task.more();
  const int retries = settings_of(task.spec).retries;
  if (!task.aborted() && task.steps && task.steps->forgotten()) {
    auto last = cause ? failure_in(*cause)
                      : failure_of(task.spec, failure_kind::worker_crashed, "lost its worker");
    if (last.kind == failure_kind::worker_crashed)
      last.text += fmt::format(", and cannot be rerun: its journal passed the limit of {}",
                               format_size(settings_.journal_bytes));
    return fail(object, failed_value(last));
  }
  // One that is killed while it waits may yet be at fault, as by the memory that it holds.
  const bool guilty = verdict == blame::culprit ||
                      (verdict == blame::suspect && task.attempt >= 4 * most_coincidences);
  if (!task.aborted() && cause && (retries == 0 || guilty)) {
    auto last = failure_in(*cause);
    const bool crash = last.kind != failure_kind::task_failed;
    if (more.retries_used == retries) {
      if (crash)
        last.text += fmt::format(", and has no retries left (retries = {})", retries);
      return fail(object, failed_value(last));
    }
    ++more.retries_used;

    if (crash)
      warn_sparingly(fmt::format("{}; retry {} of {}", headline(last), more.retries_used, retries));
    // It will most likely crash again, and should take nothing else with it.
    more.suspect = more.suspect || crash;
  }
  ++task.attempt;
  more.suspect = more.suspect || verdict == blame::suspect ||
                 (verdict == blame::bystander && task.attempt >= most_coincidences);
  task.progress.reached = 0;
  pin_for_rerun(task.progress, object.id, 0);
  schedule(object);
}

void tracker::abort(object_record& object, const failure& cause) {
  auto& task = *object.task;
  if (task.aborted())
    return;
  const auto owner = task.state == task_state::placed ? std::optional(task.node)
                     : task.bytes_sent > 0            ? find(task.spec.actor)->actor->node
                                                      : std::nullopt;
  if (!owner)
    return fail(object, failed_value(cause));
  task.more().abort_cause = failed_value(cause);
  nodes_[*owner].out.add(abort_task{object.id, task.spec.actor, cause});
}

void tracker::fail(object_record& object, value_ptr cause) {
  if (object.actor)
    incarnation_ended(object, {object.id, ending::unable, failure_in(*cause)});
  else if (object.contents)
    retire_task(object, cause, false);
  else
    settle(object, std::move(cause));
}

void tracker::retire_task(object_record& object, const value_ptr& outcome, bool first) {
  if (!is_call(object.task->spec.kind))
    take_back(object);
  const auto task = std::move(object.task);
  history_.ended(task->spec, is_failure(outcome));
  if (is_call(task->spec.kind))
    call_ended(*task);
  const bool is_recipe = task.use_count() > 1;
  if (task->extras && task->extras->owed != object_id{})
    object.unread = false; // Whoever wants the lost object hears of it.
  if (is_recipe || task->extras)
    end_recipe_run(*task, outcome, first && is_recipe);
  task->for_each_held([&](object_id id) {
    if (is_recipe)
      keep(id);
    unpin(id);
  });
  unpin_all(task->progress);
  if (task->aborted() && !task->progress.astray)
    task->extras->abort_cause = nullptr;
  if (first && object.step != 0 && !object.once) {
    object.once = (task->steps && (task->steps->once || task->steps->open > 0)) ||
                  (is_failure(outcome) && failure_in(*outcome).kind != failure_kind::task_failed);
    if (const auto parent = object.parent.lock()) {
      --parent->open;
      parent->once = parent->once || object.once;
    }
  }
  if (!first)
    note_if_unused(object);
}

} // namespace troupe::lineage
