// A task's life: submitted, waiting, placed, and then finished or retried.
#include <fmt/core.h>
#include <xxhash.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A larger input is not repeated in each task that needs it.
constexpr std::size_t bulky_input = limits::kib;
/// A task that keeps being taken down may be what brings that about, as by the children that it
/// submits. After this many attempts it runs alone, so that its free reruns come to an end.
constexpr int most_coincidences = 4;

std::uint64_t digest_of(const task_spec& spec) {
  const auto seed =
      XXH3_64bits_withSeed(spec.inputs.data(), spec.inputs.size() * sizeof(object_id),
                           static_cast<std::uint64_t>(spec.function) ^ spec.actor.low);
  return XXH3_64bits_withSeed(spec.arguments.data(), spec.arguments.size(), seed);
}

bool is_call(const task_spec& spec) {
  return spec.kind == task_kind::call || spec.kind == task_kind::stop;
}

template <class Visit> void for_each_held(const task_spec& spec, Visit visit) {
  for (const auto id : spec.inputs)
    visit(id);
  for (const auto id : spec.contains)
    visit(id);
  if (is_call(spec))
    visit(spec.actor);
}

} // namespace

void tracker::on(node_index from, submitted&& record) {
  auto [object, fresh] = create(record.spec.id);
  object.holders.insert(from);
  const auto digest = digest_of(record.spec);
  if (!fresh && digest != object.digest)
    diverged(record.spec.parent, "submitted " + subject_of(record.spec) + " with other arguments");
  watch_from(from, object);
  if (!fresh)
    return;

  object.digest = digest;
  object.maker_kind = record.spec.kind;
  object.maker = record.spec.function;
  object.task = std::make_unique<task_record>();
  auto& task = *object.task;
  task.spec = std::move(record.spec);
  for_each_held(task.spec, [&](object_id id) { pin(id); });
  if (auto* parent = task.spec.depth > 1 ? rerunnable(task.spec.parent) : nullptr)
    parent->last_child = std::max(parent->last_child, object.id);
  if (is_call(task.spec) || settings_of(task.spec).retries == 0)
    task.retained = retain_for_rerun(task.spec.parent, object.id);

  if (record.placed) {
    task.state = task_state::placed;
    task.node = from;
    nodes_.occupy(from, settings_of(task.spec).needs);
  } else if (is_call(task.spec)) {
    order_call(object);
  } else if (task.spec.kind == task_kind::construct) {
    create_actor(object);
  } else {
    schedule(object);
  }
}

bool tracker::await_inputs(object_record& object) {
  auto& task = *object.task;
  task.state = task_state::waiting;
  for (const auto id : task.spec.inputs) {
    auto& input = *find(id);
    if (is_failure(input.contents)) {
      input.unread = false;
      fail(object, input.contents);
      return false;
    }
    if (!input.contents) {
      input.dependants.push_back(object.id);
      ++task.missing;
    }
  }
  return true;
}

void tracker::input_settled(task_id dependant, object_record& input) {
  auto* object = find(dependant);
  if (object == nullptr || !object->task || object->task->missing == 0)
    return;
  auto& task = *object->task;
  if (is_failure(input.contents)) {
    input.unread = false;
    fail(*object, input.contents);
  } else if (--task.missing == 0 && is_call(task.spec)) {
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
  if (const auto reason = nodes_.why_never(wishes.needs))
    return fail(object, failed_value(failure_of(task.spec, failure_kind::unschedulable, *reason)));
  if (!wishes.node.empty() && !nodes_.is_configured(wishes.node) &&
      unknown_nodes_.insert(wishes.node).second)
    warn_sparingly(fmt::format("{} prefers node {}, but there is none of that name",
                               subject_of(task.spec), quoted_text(wishes.node)));
  const bool was_unplaced = task.state == task_state::unplaced;
  if (!await_inputs(object) || task.missing > 0)
    return;

  if (!target) {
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
  task.node = *target;
  ++nodes_[*target].assigned;
  assign_to(*target, task);
  if (object.actor)
    place_actor(*object.actor, *target);
  else
    nodes_.occupy(*target, wishes.needs);
}

void tracker::assign_to(node_index node, const task_record& task) {
  std::vector<value_ptr> inputs;
  inputs.reserve(task.spec.inputs.size());
  for (const auto id : task.spec.inputs) {
    const auto& contents = find(id)->contents;
    inputs.push_back(is_call(task.spec) || contents->bytes.size() <= bulky_input ? contents
                                                                                 : nullptr);
  }
  const bool alone = task.extras && task.extras->suspect;
  nodes_[node].out.add_fields<assign>(task.spec, inputs, task.attempt, alone);
}

void tracker::on(node_index from, finished&& record) {
  // The first result wins, even from a node that ran a duplicate.
  auto* object = find(record.id);
  if (object != nullptr && object->task)
    settle(*object, std::move(record.result), from);
  add_copy(from, record.id, record.serial);
}

object_record* tracker::task_on(node_index node, task_id id) const {
  auto* object = find(id);
  const bool owns = object != nullptr && object->task &&
                    object->task->state == task_state::placed && object->task->node == node;
  return owns ? object : nullptr;
}

void tracker::take_back(task_record& task) {
  if (task.state != task_state::placed)
    return;
  task.state = task_state::waiting;
  if (task.spec.kind == task_kind::construct)
    unplace_actor(*find(task.spec.id)->actor);
  else
    nodes_.vacate(task.node, settings_of(task.spec).needs);
}

void tracker::on(node_index from, surrendered&& record) {
  const auto thief =
      record.answers_shed ? nodes_.end_shed(from, !record.ids.empty()) : std::nullopt;
  for (const auto id : record.ids) {
    if (auto* object = task_on(from, id)) {
      const bool suits =
          thief && fits(settings_of(object->task->spec).needs, nodes_[*thief].about.total);
      take_back(*object->task);
      schedule(*object, suits ? thief : std::nullopt);
    }
  }
}

void tracker::on(node_index from, interrupted&& record) {
  if (auto* object = task_on(from, record.id))
    retry(*object, record.verdict, record.cause);
}

void tracker::retry(object_record& object, blame verdict, const value_ptr& cause) {
  auto& task = *object.task;
  take_back(task);
  auto& more = task.more();
  const int retries = settings_of(task.spec).retries;
  if (more.forgot && !task.aborted())
    return fail(object, cannot_rerun(task, cause));
  if (!task.aborted() && cause && (retries == 0 || verdict == blame::culprit)) {
    auto last = failure_in(*cause);
    const bool crash = last.kind != failure_kind::task_failed;
    if (more.retries_used == retries) {
      if (crash)
        last.text += fmt::format(", and has no retries left (retries = {})", retries);
      return fail(object, failed_value(last));
    }
    ++more.retries_used;
    last.stack.clear();
    if (crash)
      warn_sparingly(fmt::format("{}; retry {} of {}", describe(last), more.retries_used, retries));
    // It will most likely crash again, and should take nothing else with it.
    more.suspect = more.suspect || crash;
  }
  ++task.attempt;
  more.suspect = more.suspect || verdict == blame::suspect ||
                 (verdict == blame::bystander && task.attempt >= most_coincidences);
  hold_for_rerun(task);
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
    end_actor(object, cause);
  else
    settle(object, std::move(cause));
}

void tracker::retire_task(object_record& object) {
  const auto task = std::move(object.task);
  if (is_call(task->spec))
    call_ended(*task);
  else if (!object.actor)
    take_back(*task);
  for_each_held(task->spec, [&](object_id id) { unpin(id); });
  if (task->extras)
    for (const auto* children : {&task->extras->retained, &task->extras->inherited})
      for (const auto child : *children)
        unpin(child);
  if (task->retained)
    charge_for_rerun(task->spec.parent,
                     object.contents->bytes.size() + object.contents->stored_size);
}

} // namespace troupe::lineage
