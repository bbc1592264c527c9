#include "lineage/control/work_router.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;

void work_router::schedule(object_record& object, std::optional<node_index> target) {
  if (object.actor)
    job_.actors.lives.schedule(object, target);
  else
    job_.tasks.schedule(object, target);
}

void work_router::fail(object_record& object, value_ptr cause) {
  if (!job_.owners.idle())
    job_.owners.finish(object.id);
  if (object.actor)
    job_.actors.lives.fail(object, cause);
  else if (object.task->is_deferred())
    job_.builtins.end(object, std::move(cause));
  else if (is_call(object.task->spec.kind))
    job_.actors.calls.end(object, std::move(cause));
  else
    job_.tasks.end(object, std::move(cause));
}

void work_router::abort(object_record& object, const failure& cause) {
  auto& task = *object.task;
  if (task.spec.kind == task_kind::function)
    return job_.tasks.abort(object, cause);
  if (task.aborted())
    return;
  if (const auto node = (task.bytes_sent > 0 ? job_.objects.at(task.spec.actor) : object).host())
    job_.tasks.abort_on(*node, object, cause);
  else
    fail(object, failed_value(cause));
}

object_record* work_router::find_cancellable(task_id id) const {
  auto* object = job_.objects.find_unfinished(id);
  if (object == nullptr || object->contents)
    return nullptr;
  while (auto* inner = job_.builtins.work_behind(*object))
    object = inner;
  // A call that an earlier incarnation has started, or that an owner has, may have had effects.
  const auto& task = *object->task;
  if (task.state() == task_state::admitted && task.attempt == 0 &&
      job_.durable.is_own_timer(task.spec)) {
    auto* const queued = job_.objects.find_unfinished(counterpart_of(object->id));
    if (queued == nullptr)
      return object;
    const auto& order = job_.objects.at(queued->task->spec.actor).actor->admitted;
    return queued->task->attempt == 0 && !order.empty() && order.front() != queued->id ? queued
                                                                                       : nullptr;
  }
  if (task.is_timer_call() && !is_durable(task.spec.actor) &&
      job_.objects.at(task.spec.actor).actor->admitted.front() != object->id)
    return object;
  return (is_call(task.spec.kind) && task.attempt > 0) ||
                 (is_durable(task.spec.actor) && task.state() == task_state::admitted)
             ? nullptr
             : object;
}

void work_router::cancel(const requester<bool>& by, task_id id) {
  auto* object = find_cancellable(id);
  if (object == nullptr) {
    const auto* ended = job_.objects.find(id);
    return job_.nodes.reply(by, ended != nullptr && is_cancellation(ended->contents));
  }
  // Ahead of the answer, so that an actor that stops its own timer gets no further call.
  withdraw(job_.builtins.calls.last_call_of(id));
  object->task->more().cancellers.push_back(by);
  withdraw(object->id);
}

void work_router::withdraw(task_id id) {
  if (auto* object = find_cancellable(id))
    abort(*object, failure_of(object->task->spec, failure_kind::cancelled, "was cancelled"));
}

void work_router::end_step(const open_step& step) {
  job_.steps.end(step);
  if (step.divergence.empty())
    return;
  if (auto& taker = *step.taker; job_.objects.is_main(&taker))
    job_.refuse_to_resume(fmt::format("{}, at its step {}", step.divergence, step.cursor->reached));
  else if (taker.actor)
    job_.actors.lives.diverged(taker, step.divergence);
  else
    job_.tasks.diverged(taker, step.divergence);
}

void work_router::input_changed(object_record& input) {
  for (const auto id : std::exchange(input.dependants, {})) {
    auto* object = job_.objects.find_unfinished(id);
    if (object != nullptr && object->task->is_deferred()) {
      job_.builtins.advance(*object);
      continue;
    }
    if (object == nullptr || object->task->missing == 0)
      continue;
    const auto& task = *object->task;
    const auto need = object->actor             ? incarnations::need_of(*object->actor)
                      : is_call(task.spec.kind) ? job_.actors.need_of(task.spec)
                                                : input_need::any_copy;
    if (auto error = job_.placement.check_input(*object, input, need))
      fail(*object, std::move(error));
    else if (task.missing == 0 && is_call(task.spec.kind))
      job_.actors.calls.unblocked.emplace_back(task.spec.actor, caller_of(task.spec));
    else if (task.missing == 0)
      schedule(*object);
  }
}

void work_router::on(node_index from, finished&& record) {
  auto* object = job_.objects.find_unfinished(record.id);
  if (object == nullptr) {
    job_.copies.offer(from, record.id, record.serial, record.result->digest);
  } else if (is_call(object->task->spec.kind)) {
    job_.actors.call_finished(from, *object, std::move(record));
  } else if (!object->actor) {
    job_.tasks.finished(from, *object, std::move(record));
  } else if (object->host() == from) {
    const auto& task = *object->task;
    job_.history.ran(task.spec, task.attempt, from, record.took, record.result, false);
    job_.actors.lives.constructed(*object, std::move(record.result),
                                  record.found && record.found->unrepeatable);
  }
}

void work_router::on(node_index from, interrupted&& record) {
  if (auto* object = job_.objects.task_on(from, record.id))
    job_.tasks.retry(*object, record.verdict, record.cause);
}

void work_router::on(node_index from, surrendered&& record) {
  auto& nodes = job_.nodes;
  const auto thief = record.answers_shed ? nodes.end_shed(from, !record.ids.empty()) : std::nullopt;
  for (const auto id : record.ids) {
    auto* object = job_.objects.task_on(from, id);
    if (object == nullptr || (object->actor && !job_.actors.lives.unplace(*object)))
      continue;
    const bool suits = thief && nodes[*thief].takes_work() && !nodes[*thief].impaired &&
                       fits(settings_of(object->task->spec).needs, nodes[*thief].about.total);
    job_.placement.take_back(*object);
    schedule(*object, suits ? thief : std::nullopt);
  }
}

/// A recovery needs GPUs or custom resources that actors hold. A rebuild can borrow them from an
/// actor that recovers its state, by restarting that actor behind it.
void work_router::on(node_index from, crowded_out&& record) {
  auto* object = job_.objects.task_on(from, record.id);
  if (object == nullptr)
    return;
  auto& since = object->task->more().crowded_since;
  const bool is_rebuild = !object->actor || object->actor->replay.replay_only;
  for (const auto id : record.holders) {
    auto* holder = job_.objects.find(id);
    if (holder == nullptr || !holder->actor)
      continue;
    const auto& actor = *holder->actor;
    if (actor.ends_soon() || actor.node() != from || (actor.replay.replay_only && !is_rebuild))
      return since.reset();
    if (is_rebuild && !actor.replay.replay_only && actor.log.restart_point()) {
      since.reset();
      return job_.actors.lives.shut_down(*holder, shutdown_mode::muted);
    }
  }
  if (!since || (object->actor && !job_.actors.is_awaited(*object)))
    since = job_.now;
  if (job_.now - *since < limits::placement_wait)
    return;
  since.reset();
  const auto& spec = object->task->spec;
  const auto cause = failure_of(
      spec, failure_kind::unschedulable,
      fmt::format("needs {} to recover, but other actors have held them on node {} for {} s",
                  describe(settings_of(spec).needs), job_.nodes.name_of(from),
                  limits::placement_wait.count()));
  if (object->actor)
    job_.actors.lives.abandon(*object, cause);
  else
    abort(*object, cause);
}

void work_router::node_lost(node_index node) {
  // The wait for a node that has drained starts when it leaves.
  if (job_.nodes[node].is_draining())
    for (const auto id : job_.placement.unplaced)
      if (auto* waiting = job_.placement.find_unplaced(id))
        waiting->task->more().unplaced_since = job_.now;
  job_.copies.forget_pulls(node);
  std::vector<object_record*> orphans;
  for (const auto& [id, object] : job_.objects.all()) {
    if (std::erase_if(object->copies, [&](const auto& copy) { return copy.node == node; }) > 0)
      object->lost_with = static_cast<std::uint32_t>(job_.nodes.departures.size());
    if (object->lineage)
      object->lineage->seekers.erase(node);
    if (object->actor && object->actor->reserved_on == job_.nodes[node].link)
      object->actor->reserved_on.reset();
    job_.objects.release(node, *object);
    if (object->host() == node)
      job_.objects.touch(*orphans.emplace_back(object.get()));
  }
  const auto& name = job_.nodes.name_of(node);
  const failure loss{
      .kind = failure_kind::actor_died, .text = "was lost with node " + name, .node = name};
  for (auto* object : orphans) {
    if (object->actor)
      job_.actors.lives.ended(*object, {object->id, ending::node_lost, loss});
    else
      job_.tasks.retry(
          *object, blame::bystander,
          failed_value(caused_by(
              loss, failure_of(object->task->spec, failure_kind::worker_crashed, loss.text))));
  }
}

void work_router::place_unplaced() {
  for (const auto id : std::exchange(job_.placement.unplaced, {}))
    if (auto* object = job_.placement.find_unplaced(id))
      schedule(*object);
}

void work_router::expire_unplaced() {
  auto& unplaced = job_.placement.unplaced;
  const auto waiting = std::exchange(unplaced, {});
  auto next = waiting.begin();
  for (; next != waiting.end(); ++next) {
    auto* object = job_.placement.find_unplaced(*next);
    if (object == nullptr)
      continue;
    auto& since = object->task->more().unplaced_since;
    if (job_.now - since < limits::placement_wait)
      break;
    const auto& spec = object->task->spec;
    const auto& needs = settings_of(spec).needs;
    const auto seconds = limits::placement_wait.count();
    if (object->actor && !job_.actors.is_awaited(*object)) {
      since = job_.now;
      unplaced.push_back(object->id);
    } else if (const auto node = job_.nodes.last_resort(needs)) {
      schedule(*object, node);
    } else if (job_.nodes.working().empty()) {
      const auto text =
          fmt::format("cannot run, as no node of the cluster has answered for {} s", seconds);
      fail(*object, failed_value(failure_of(spec, failure_kind::cluster_unreachable, text)));
    } else {
      const auto text =
          fmt::format("needs {}, but every node that has as much has been down for {} s",
                      describe(needs), seconds);
      fail(*object, failed_value(failure_of(spec, failure_kind::unschedulable, text)));
    }
  }
  unplaced.insert(unplaced.begin(), next, waiting.end());
}

} // namespace troupe::lineage
