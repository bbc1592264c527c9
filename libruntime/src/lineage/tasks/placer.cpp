#include "lineage/tasks/placer.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A dependant that fails with its input's error counts as having read that.
value_ptr read_obstacle(object_record& input) {
  auto obstacle = input.obstacle();
  input.unread = input.unread && !obstacle;
  return obstacle;
}

} // namespace

object_record* placer::find_unplaced(task_id id) const {
  auto* object = job_.objects.find_unfinished(id);
  return object != nullptr && object->task->state() == task_state::unplaced ? object : nullptr;
}

value_ptr placer::prepare(object_record& object, input_need need, bool any_size) {
  const auto& task = *object.task;
  const auto& options = settings_of(task.spec);
  if (task.aborted())
    return task.extras->abort_cause;
  if (const auto reason = any_size ? std::nullopt : job_.nodes.why_never(options.needs))
    return failed_value(failure_of(task.spec, failure_kind::unschedulable, *reason));
  if (!options.node.empty() && !job_.nodes.is_configured(options.node) &&
      unknown_nodes_.insert(options.node).second)
    job_.warn_sparingly(fmt::format("{} prefers node {}, but there is none of that name",
                                    subject_of(task.spec), quoted_text(options.node)));
  return await_inputs(object, need);
}

value_ptr placer::await_inputs(object_record& object, input_need need) {
  auto& task = *object.task;
  task.missing = 0;
  for (const auto id : task.spec.inputs) {
    auto& input = job_.objects.at(id);
    if (auto obstacle = read_obstacle(input))
      return obstacle;
    if (lacks(input, need)) {
      input.dependants.push_back(object.id);
      task.wait_for_input();
    }
  }
  return nullptr;
}

value_ptr placer::check_input(object_record& object, object_record& input, input_need need) {
  if (auto obstacle = read_obstacle(input))
    return obstacle;
  if (lacks(input, need))
    input.dependants.push_back(object.id);
  else
    --object.task->missing;
  return nullptr;
}

bool placer::lacks(object_record& input, input_need need) {
  if (input.lost())
    job_.copies.request_rebuild(input);
  if (!input.contents || input.lost())
    return true;
  if (need == input_need::recoverable)
    return job_.copies.replicate_if_exposed(input);
  const bool needs_replica = need == input_need::on_driver && is_stored(input.contents) &&
                             !job_.copies.is_on_driver(input) &&
                             input.contents->stored_size <= limits::durable_value_bytes &&
                             !input.unreplicable();
  if (needs_replica)
    job_.copies.replicate(input);
  return needs_replica;
}

std::vector<value_ptr> placer::inputs_of(const task_record& task) const {
  constexpr std::size_t bulky = limits::kib;
  std::vector<value_ptr> inputs;
  inputs.reserve(task.spec.inputs.size());
  for (const auto id : task.spec.inputs) {
    const auto& value = job_.objects.at(id).contents;
    inputs.push_back(is_call(task.spec.kind) || value->bytes.size() <= bulky ? value : nullptr);
  }
  return inputs;
}

placer::outcome placer::place(object_record& object, std::optional<node_index> target) {
  auto& task = *object.task;
  auto& nodes = job_.nodes;
  const auto& options = settings_of(task.spec);
  if (!target && options.slot.allocation != object_id{}) {
    const auto [node, refusal] = job_.slots.place(task.spec);
    if (refusal)
      return {.error = failed_value(*refusal)};
    target = node;
  }
  // To queue for another node's GPUs would hide it from a draining node that has its own to spare.
  if (!target &&
      !(object.actor && nodes.last_resort(options.needs) && !nodes.has_room_for(options.needs))) {
    node_table::locality inputs;
    for (const auto id : task.spec.inputs) {
      const auto& input = job_.objects.at(id);
      for (const auto& copy : input.copies)
        inputs[copy.node] += input.contents->stored_size;
    }
    target = nodes.choose(options, inputs);
  }
  if (!target) {
    if (task.state() != task_state::unplaced)
      task.more().unplaced_since = job_.now;
    task.wait_for_node();
    unplaced.push_back(object.id);
    return {};
  }
  task.place_on(*target);
  nodes.occupy(*target, options);
  auto& taker = nodes[*target];
  ++taker.assigned;
  // As a last resort, work goes to a node that has been told that it may leave.
  if (taker.has_drained()) {
    ++(object.actor ? taker.left.actors : taker.left.tasks);
    taker.out.add(taker.left);
  }
  return {target};
}

void placer::take_back(object_record& object) {
  // An actor occupies its node for as long as its incarnation lasts.
  if (auto& task = *object.task; task.take_back() && !object.actor)
    job_.nodes.vacate(task.node(), settings_of(task.spec));
}

} // namespace troupe::lineage
