// A task's life on its node: admitted, waiting, fetching, ready, dispatched, done.
#include <algorithm>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;

bool scheduler::is_here(object_id id, const value_ptr& contents) const {
  return !is_stored(contents) || objects_.find(id) != nullptr;
}

bool scheduler::stays_here(const job& owner, const task_spec& spec) const {
  const auto& wishes = settings_of(spec);
  // A task that may start only once must be known to the home before it does.
  if (!self_.runs_work || self_.drain != 0 || spec.kind != task_kind::function ||
      wishes.retries == 0 || !fits(wishes.needs, self_.total) ||
      wishes.slot.allocation != object_id{} || (!wishes.node.empty() && wishes.node != self_.name))
    return false;
  return std::all_of(spec.inputs.begin(), spec.inputs.end(), [&](object_id id) {
    const auto* input = owner.entries.find(id);
    return input != nullptr &&
           (input->contents ? is_here(id, input->contents) : owner.tasks.find(id) != nullptr);
  });
}

void scheduler::note_step(const client& by, object_id parent) {
  if (auto* taker = by.tasks > 0 ? by.owner->tasks.find(parent) : nullptr)
    taker->has_steps = true;
}

void scheduler::on(client& from, observed&& record) {
  note_step(from, record.parent);
  from.owner->out.add(record);
}

void scheduler::on(client& from, submit&& record) {
  auto& owner = *from.owner;
  auto& spec = record.spec;
  note_step(from, spec.parent);
  auto& result = entry_for(owner, spec.id, true);
  add_holder(result, from).watching = true;
  result.watched = true;
  if (result.contents)
    from.out.add_fields<resolved>(spec.id, result.contents);

  const bool placed = record.by != route::home && owner.tasks.find(spec.id) == nullptr &&
                      (record.by == route::kept || stays_here(owner, spec));
  owner.out.add_fields<submitted>(spec, placed, record.by == route::home);
  if (!placed)
    return;
  std::vector<value_ptr> inputs(spec.inputs.size());
  auto& added = admit(owner, std::move(spec), std::move(inputs));
  if (record.by != route::kept)
    return advance(owner, added);
  added.state = task_state::dispatched;
  added.worker = from.link;
  ++from.tasks;
}

void scheduler::on(job& from, assign&& record) {
  if (is_call(record.spec.kind))
    return route_call(from, std::move(record));
  ++from.assigned;
  if (from.tasks.find(record.spec.id) != nullptr)
    return; // A rerun on this node has submitted it again, and that copy will do.
  if (from.actors.contains(record.spec.id))
    return from.out.add(actor_ended{record.spec.id,
                                    ending::unable,
                                    {.kind = failure_kind::actor_died,
                                     .text = "was started again while it was stopping",
                                     .node = self_.name}});
  if (record.spec.kind == task_kind::construct)
    (from.actors[record.spec.id] = std::make_unique<actor>())->name = settings_of(record.spec).name;
  auto& added = admit(from, std::move(record.spec), std::move(record.inputs));
  added.attempt = record.attempt;
  added.alone = record.alone;
  const auto* result = from.entries.find(added.spec.id);
  added.again = std::move(record.again);
  // An actor that crashed in its constructor has a reservation that the home does not know of.
  added.entitled = (added.again && added.again->entitled) || from.reserved.contains(added.spec.id);
  if (added.spec.kind == task_kind::construct && added.entitled)
    reserve(from, added.spec.id, shape_of(added));
  // Whoever waits for an object to be rebuilt is not waiting for its ref.
  added.urgent = added.again || (result != nullptr && result->urged);
  advance(from, added);
}

task& scheduler::admit(job& owner, task_spec&& spec, std::vector<value_ptr>&& inputs) {
  auto& added = *(owner.tasks[spec.id] = std::make_unique<task>());
  added.spec = std::move(spec);
  added.inputs = std::move(inputs);
  added.inputs.resize(added.spec.inputs.size());
  added.sequence = ++last_sequence_;
  for (std::size_t i = 0; i < added.inputs.size(); ++i) {
    if (added.inputs[i])
      continue;
    const auto id = added.spec.inputs[i];
    auto& input = entry_for(owner, id, false);
    added.inputs[i] = input.contents;
    if (!input.contents) {
      ++added.missing;
      input.waiting.push_back(added.spec.id);
      want(owner, id, input);
    }
  }
  return added;
}

void scheduler::deliver_inputs(job& owner) {
  while (!owner.newly_resolved.empty()) {
    for (const auto id : std::exchange(owner.newly_resolved, {})) {
      auto& input = owner.entries.at(id);
      for (const auto each : std::exchange(input.waiting, {})) {
        auto* pending = owner.tasks.find(each);
        if (pending == nullptr)
          continue;
        for (std::size_t i = 0; i < pending->inputs.size(); ++i) {
          if (!pending->inputs[i] && pending->spec.inputs[i] == id) {
            pending->inputs[i] = input.contents;
            --pending->missing;
          }
        }
        if (pending->state == task_state::waiting)
          advance(owner, *pending);
      }
      forget_if_unused(owner, id, input);
    }
  }
}

void scheduler::advance(job& owner, task& pending, bool in_front) {
  if (pending.abort_cause)
    return fail(owner, pending, value_ptr(pending.abort_cause));
  const auto& ids = pending.spec.inputs;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (is_failure(pending.inputs[i])) {
      owner.out.add(error_read{ids[i]});
      return fail(owner, pending, value_ptr(pending.inputs[i]));
    }
  }
  if (pending.missing > 0)
    return;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!is_here(ids[i], pending.inputs[i])) {
      start_fetch(owner, ids[i], pending.inputs[i]->stored_size, pending.inputs[i]->digest)
          .tasks.push_back(pending.spec.id);
      ++pending.missing;
    }
  }
  if (pending.missing > 0) {
    pending.state = task_state::fetching;
    ++owner.fetching;
    return;
  }
  auto kind = shape_of(pending);
  auto queue = std::find_if(owner.queues.begin(), owner.queues.end(),
                            [&](const auto& each) { return each.kind() == kind; });
  if (queue == owner.queues.end())
    queue = owner.queues.emplace(queue, std::move(kind), owner.tasks);
  queue->push(pending, in_front);
}

shape scheduler::shape_of(const task& any) const {
  const auto& wishes = settings_of(any.spec);
  const bool devices = needs_devices(wishes.needs);
  const auto in_share = devices || wishes.needs.cpus > 0 ? wishes.slot.allocation : object_id{};
  const auto use =
      any.spec.kind == task_kind::construct
          ? (any.alone || wishes.isolated || devices || wishes.needs.cpus > 0 ? lane::lone_actor
                                                                              : lane::shared_actors)
          : (any.alone || wishes.isolated || devices || wishes.retries == 0 ||
                     wishes.timeout_ns > 0 || in_share != object_id{}
                 ? lane::lone_task
                 : lane::shared_tasks);
  return {use,      wishes.needs,   wishes.node == self_.name, devices && any.entitled,
          in_share, wishes.isolated};
}

void scheduler::on(client& from, done&& record) {
  auto& owner = *from.owner;
  from.last_progress = now_;
  owner.failed_starts = 0;
  const client* knows = nullptr;
  bool judged_here = true;
  if (auto* ended = owner.tasks.find(record.id)) {
    if (ended->state != task_state::dispatched || ended->worker != from.link)
      return;
    const bool again = settings_of(ended->spec).retry_exceptions && is_failure(record.result) &&
                       failure_in(*record.result).kind == failure_kind::task_failed;
    // A worker settles a plain task's ref for itself.
    const bool plain = ended->spec.kind == task_kind::function && !ended->spec.settings;
    knows = plain && !ended->abort_cause ? &from : nullptr;
    judged_here = !ended->again;
    if (ended->spec.kind == task_kind::function)
      owner.last_progress = now_;
    erase(owner, *ended);
    if (again)
      return owner.out.add(interrupted{record.id, blame::culprit, record.result});
  } else if (!from.hosts_actors()) {
    return; // It has timed out, or was a duplicate.
  } else if (!owner.rerun_calls.empty()) {
    judged_here = owner.rerun_calls.erase(record.id) == 0;
  }
  ++finished_;
  owner.out.add_fields<finished>(record.id, record.result,
                                 seal(from, record.id, record.result, record.block), record.digest,
                                 record.took);
  if (judged_here)
    resolve(owner, record.id, record.result, knows);
}

void scheduler::on(client& from, returned&& record) {
  from.recalling = from.recalling && !record.answers_recall;
  // They come last first, so each goes in front of the one before.
  for (const auto id : record.ids) {
    auto* back = from.owner->tasks.find(id);
    if (back == nullptr || back->state != task_state::dispatched || back->worker != from.link)
      continue;
    detach(*from.owner, *back);
    back->bounced = !record.answers_recall;
    advance(*from.owner, *back, true);
  }
}

void scheduler::on(client& from, urge&& record) {
  // What an awaited task waits for is awaited too.
  for (std::vector wanted{record.id}; !wanted.empty();) {
    const auto id = wanted.back();
    wanted.pop_back();
    if (auto* result = from.owner->entries.find(id))
      result->urged = true;
    auto* awaited = from.owner->tasks.find(id);
    if (awaited == nullptr || std::exchange(awaited->urgent, true))
      continue;
    if (awaited->queue != nullptr)
      awaited->queue->promote(*awaited);
    else if (awaited->missing > 0)
      wanted.insert(wanted.end(), awaited->spec.inputs.begin(), awaited->spec.inputs.end());
  }
}

void scheduler::on(job& from, abort_task&& record) {
  if (record.actor != actor_id{})
    return abort_call(from, record);
  auto* doomed = from.tasks.find(record.id);
  if (doomed == nullptr)
    return;
  if (doomed->state != task_state::dispatched)
    return fail(from, *doomed, failed_value(record.cause));
  doomed->abort_cause = failed_value(record.cause);
  clients_.at(doomed->worker)->out.add(record);
}

value_ptr scheduler::failure_here(const task& doomed, failure_kind kind, std::string text) const {
  auto cause = failure_of(doomed.spec, kind, std::move(text));
  cause.node = self_.name;
  return failed_value(cause);
}

void scheduler::fail(job& owner, task& doomed, const value_ptr& cause) {
  const auto id = doomed.spec.id;
  if (doomed.spec.kind == task_kind::construct)
    return end_actor(
        owner, {id, doomed.again && doomed.again->restores ? ending::unrestorable : ending::unable,
                failure_in(*cause)});
  const bool judged_here = !doomed.again;
  erase(owner, doomed);
  owner.out.add(finished{id, cause, 0});
  if (judged_here)
    resolve(owner, id, cause, nullptr);
}

void scheduler::detach(job& owner, task& any) {
  switch (std::exchange(any.state, task_state::waiting)) {
  case task_state::waiting:
    break;
  case task_state::fetching:
    --owner.fetching;
    break;
  case task_state::ready:
    any.queue->remove(any);
    break;
  case task_state::dispatched:
    auto& worker = *clients_.at(any.worker);
    --worker.tasks;
    worker.deadline.reset();
  }
}

void scheduler::erase(job& owner, task& any) {
  detach(owner, any);
  owner.tasks.erase(task_id(any.spec.id));
}

} // namespace troupe::scheduler
