#include "scheduler/local_work.hpp"

namespace troupe::scheduler {

using namespace protocol;

namespace {

blame verdict_on(const task& started, bool blocked, const worker_exit& report) {
  if (report.excused)
    return blame::bystander;
  if (report.culprit != object_id{})
    return report.culprit == started.spec.id ? blame::culprit : blame::bystander;
  if (report.tasks.size() == 1)
    return blocked && report.killed_from_outside() ? blame::suspect : blame::culprit;
  return blocked ? blame::bystander : blame::suspect;
}

/// The rerun of a parent is given its children's small results, and compares their large ones.
/// So does a job that resumes.
bool result_lasts(const job& owner, const task& any) {
  return owner.runs_alone() && !is_resumable(owner.about.job) &&
         any.spec.kind == task_kind::function && any.spec.step == 0 && !any.again;
}

/// Submitting holds and watches the result.
void expect_result(client& submitter, task_id id) {
  auto& result = object_cache::entry_for(*submitter.owner, id, true);
  object_cache::add_holder(result, submitter).watching = true;
  result.watched = true;
  if (result.contents)
    submitter.out.add_fields<resolved>(id, result.contents);
}

} // namespace

bool local_work::stays_here(const job& owner, const task_spec& spec) const {
  const auto& wishes = settings_of(spec);
  // A task that may start only once must be known to the tracker before it does.
  if (!node_.self.runs_work || node_.self.drain != 0 || owner.avoided ||
      spec.kind != task_kind::function || wishes.retries == 0 ||
      !fits(wishes.needs, node_.self.total) || wishes.slot.allocation != object_id{} ||
      (!wishes.node.empty() && wishes.node != node_.self.name))
    return false;
  return std::ranges::all_of(spec.inputs, [&](object_id id) {
    const auto* input = owner.entries.find(id);
    return input != nullptr && (input->contents ? cache_.is_here(id, input->contents)
                                                : owner.tasks.find(id) != nullptr);
  });
}

void local_work::note_step(const client& by, object_id parent) {
  if (auto* taker = by.tasks > 0 ? by.owner->tasks.find(parent) : nullptr)
    taker->has_steps = true;
}

void local_work::on(client& from, observed&& record) {
  note_step(from, record.parent);
  from.owner->out.add(record);
}

void local_work::on(client& from, long_wait&& record) {
  // This node will not hand it out again, so it need not keep its arguments.
  if (auto* waiting = from.owner->tasks.find(record.id);
      waiting != nullptr && waiting->is_with(from.link) && waiting->attempt == record.attempt) {
    waiting->has_steps = true;
    std::string().swap(waiting->spec.arguments);
    waiting->spec.contains = std::vector<object_id>();
  }
  from.owner->out.add(record);
}

void local_work::on(client& from, question<q::begin_once>&& record) {
  note_step(from, record.about.at.parent);
  record.client = from.link;
  from.owner->out.add(record);
}

void local_work::on(client& from, put&& record) {
  note_step(from, record.origin.parent);
  cache_.put(from, record);
}

void local_work::on(client& from, submit&& record) {
  auto& owner = *from.owner;
  auto& spec = record.spec;
  note_step(from, spec.parent);
  expect_result(from, spec.id);
  const bool placed = record.by <= route::any && owner.tasks.find(spec.id) == nullptr &&
                      (record.by == route::local || stays_here(owner, spec));
  owner.out.add_fields<submitted>(spec, placed, record.by == route::tracker);
  if (!placed)
    return;
  if (spec.kind == task_kind::construct) {
    (owner.actors[spec.id] = std::make_unique<actor>())->host = &from;
    ++from.actors;
  }
  std::vector<value_ptr> inputs(spec.inputs.size());
  auto& added = admit(owner, std::move(spec), std::move(inputs));
  if (record.by == route::local)
    hand_to(from, added);
  else
    advance(owner, added);
}

void local_work::on(client& from, direct_call&& record) {
  expect_result(from, record.spec.id);
  from.owner->out.add(record);
}

void local_work::on(client& from, absorbed_calls&& record) {
  finished_ += record.spans.size();
  for (const auto& each : record.others)
    finished_ += each.count;
  from.owner->out.add(record);
}

void local_work::on(job& from, assign&& record) {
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
                                     .node = node_.self.name}});
  if (record.spec.kind == task_kind::construct) {
    auto& made = *(from.actors[record.spec.id] = std::make_unique<actor>());
    made.name = settings_of(record.spec).name;
    made.is_durable = settings_of(record.spec).plan.durable;
  }
  auto& added = admit(from, std::move(record.spec), std::move(record.inputs));
  added.attempt = record.attempt;
  added.alone = record.alone;
  const auto* result = from.entries.find(added.spec.id);
  added.again = std::move(record.again);
  // An actor that crashed in its constructor has a reservation that the tracker does not know of.
  added.entitled = (added.again && added.again->entitled) || from.reserved.contains(added.spec.id);
  if (added.spec.kind == task_kind::construct && added.entitled)
    from.reserve(added.spec.id, shape_of(added));
  // Whoever waits for an object to be rebuilt is not waiting for its ref.
  added.urgent = added.again || (result != nullptr && result->urged);
  advance(from, added);
}

task& local_work::admit(job& owner, task_spec&& spec, std::vector<value_ptr>&& inputs) {
  auto& added = *(owner.tasks[spec.id] = std::make_unique<task>());
  added.spec = std::move(spec);
  added.inputs = std::move(inputs);
  added.inputs.resize(added.spec.inputs.size());
  added.sequence = static_cast<std::uint64_t>(limits::priority - added.spec.priority) << 48U |
                   ++node_.last_sequence;
  for (std::size_t i = 0; i < added.inputs.size(); ++i) {
    if (added.inputs[i])
      continue;
    const auto id = added.spec.inputs[i];
    auto& input = object_cache::entry_for(owner, id, false);
    added.inputs[i] = input.contents;
    if (!input.contents) {
      ++added.missing;
      input.waiting.push_back(added.spec.id);
      object_cache::want(owner, id, input);
    }
  }
  return added;
}

void local_work::deliver_inputs(job& owner) {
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
        if (pending->state() == task_state::waiting)
          advance(owner, *pending);
      }
      object_cache::forget_if_unused(owner, id, input);
    }
  }
}

void local_work::advance(job& owner, task& pending, bool in_front) {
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
    if (!cache_.is_here(ids[i], pending.inputs[i])) {
      object_cache::start_fetch(owner, ids[i], pending.inputs[i]->stored_size,
                                pending.inputs[i]->digest)
          .tasks.push_back(pending.spec.id);
      ++pending.missing;
    }
  }
  if (pending.missing > 0) {
    pending.enter(task_state::fetching);
    ++owner.fetching;
    return;
  }
  auto kind = shape_of(pending);
  auto queue =
      std::ranges::find_if(owner.queues, [&](const auto& each) { return each.kind() == kind; });
  if (queue == owner.queues.end())
    queue = owner.queues.emplace(queue, std::move(kind), owner.tasks);
  queue->push(pending, in_front);
}

void local_work::fetched(job& owner, const object_cache::ended_fetch& ended) {
  for (const auto each : ended.tasks) {
    auto* pending = owner.tasks.find(each);
    if (pending == nullptr || pending->state() != task_state::fetching)
      continue;
    if (ended.only_here && !pending->abort_cause &&
        owner.hands_back(each, ended.size, failure_in(*ended.loss).text, node_.now)) {
      surrender(owner, *pending);
      owner.out.add(surrendered{{each}, false});
    } else if (ended.loss) {
      fail(owner, *pending, ended.loss);
    } else if (--pending->missing == 0) {
      detach(owner, *pending);
      advance(owner, *pending);
    }
  }
}

shape local_work::shape_of(const task& any) const {
  const auto& wishes = settings_of(any.spec);
  const bool devices = needs_devices(wishes.needs);
  const auto in_share = devices || wishes.needs.cpus > 0 ? wishes.slot.allocation : object_id{};
  const auto use = any.spec.kind == task_kind::construct
                       ? (any.alone || wishes.isolated || devices || wishes.needs.cpus > 0
                              ? worker_use::lone_actor
                              : worker_use::shared_actors)
                       : (any.alone || wishes.isolated || devices || wishes.retries == 0 ||
                                  wishes.timeout_ns > 0 || in_share != object_id{}
                              ? worker_use::lone_task
                              : worker_use::shared_tasks);
  return {use,      wishes.needs,    wishes.node == node_.self.name,      devices && any.entitled,
          in_share, wishes.isolated, std::clamp(any.spec.priority, -1, 1)};
}

void local_work::hand_to(client& worker, task& chosen) {
  chosen.enter(task_state::dispatched);
  chosen.worker = worker.link;
  ++worker.tasks;
}

void local_work::send_task(client& worker, task& chosen,
                           std::optional<std::uint64_t> planned_start) {
  detach(*worker.owner, chosen);
  invariant(!worker.killed && (chosen.missing <= 1 || planned_start),
            "a live worker gets a task that can run");
  hand_to(worker, chosen);
  ++worker.sent;
  if (chosen.missing == 0)
    worker.last_spare = worker.sent;
  worker.last_task = chosen.spec.id;
  worker.priority = std::min(worker.priority, chosen.spec.priority);
  const bool alone = worker.lease.use == worker_use::lone_task;
  worker.out.add_fields<run_task>(chosen.spec, chosen.inputs, chosen.attempt, alone, chosen.again,
                                  delivery::closing, result_lasts(*worker.owner, chosen),
                                  loans_.lend(worker, chosen, planned_start));
}

void local_work::on(client& from, done&& record) {
  auto& owner = *from.owner;
  from.last_progress = node_.now;
  owner.failed_starts = 0;
  const client* knows = nullptr;
  bool judged_here = true;
  if (auto* ended = owner.tasks.find(record.id)) {
    if (!ended->is_with(from.link))
      return;
    const bool again = settings_of(ended->spec).retry_exceptions && is_failure(record.result) &&
                       failure_in(*record.result).kind == failure_kind::task_failed;
    // A worker settles a plain task's ref for itself.
    const bool plain = ended->spec.kind == task_kind::function && !ended->spec.settings;
    knows = plain && !ended->abort_cause ? &from : nullptr;
    judged_here = !ended->again;
    if (ended->spec.kind == task_kind::function)
      owner.last_progress = node_.now;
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
                                 cache_.seal(from, record.id, record.result, record.block),
                                 record.digest, record.took, record.found);
  if (is_stored(record.result) && !from.hosts_actors())
    loans_.lend_to_followers(from, record);
  if (judged_here)
    object_cache::resolve(owner, record.id, record.result, knows);
}

void local_work::take_post(job& owner, task_id id) {
  const auto has_posted = [&](task_id each) {
    const auto* maker = owner.tasks.find(each);
    return maker != nullptr && maker->post && maker->post->is_posted();
  };
  // The tasks of a job that is ending outlast their workers.
  if (owner.ending || !has_posted(id))
    return;
  for (boost::container::small_vector<task_id, 4> path{id}; !path.empty();) {
    const auto& maker = owner.tasks.at(path.back());
    if (const auto input = std::ranges::find_if(maker.spec.inputs, has_posted);
        input != maker.spec.inputs.end()) {
      path.push_back(*input);
      continue;
    }
    path.pop_back();
    const auto& slot = *maker.post->slot;
    on(*node_.clients.at(maker.worker), done{maker.spec.id, slot.result(), 0, 0, slot.took()});
  }
}

/// Another worker may have read them.
void local_work::take_posts(client& dead) {
  std::vector<task_id> borrowers;
  borrowers.reserve(dead.loans.size());
  for (const auto& [id, lent] : dead.loans)
    borrowers.push_back(id);
  for (const auto id : borrowers)
    take_post(*dead.owner, id);
}

void local_work::on(client& from, returned&& record) {
  from.recalling = from.recalling && !record.answers_recall;
  // They come last first, so each goes in front of the one before.
  for (const auto id : record.ids) {
    auto* back = from.owner->tasks.find(id);
    if (back == nullptr || !back->is_with(from.link))
      continue;
    detach(*from.owner, *back);
    back->bounced = !record.answers_recall;
    advance(*from.owner, *back, true);
  }
}

void local_work::on(client& from, urge&& record) {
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

void local_work::on(job& from, abort_task&& record) {
  if (record.actor != actor_id{})
    return abort_call(from, record);
  auto* doomed = from.tasks.find(record.id);
  if (doomed == nullptr)
    return;
  if (doomed->state() != task_state::dispatched)
    return fail(from, *doomed, failed_value(record.cause));
  doomed->abort_cause = failed_value(record.cause);
  // The tasks of a job that is ending outlast their workers.
  if (auto* worker = lookup(node_.clients, doomed->worker))
    worker->out.add(record);
}

value_ptr local_work::failure_here(const task& doomed, failure_kind kind, std::string text) const {
  auto cause = failure_of(doomed.spec, kind, std::move(text));
  cause.node = node_.self.name;
  return failed_value(cause);
}

void local_work::fail(job& owner, task& doomed, const value_ptr& cause) {
  const auto id = doomed.spec.id;
  if (doomed.spec.kind == task_kind::construct)
    return end_actor(
        owner, {id, doomed.again && doomed.again->restores ? ending::hindered : ending::unable,
                failure_in(*cause)});
  const bool judged_here = !doomed.again;
  erase(owner, doomed);
  owner.out.add(finished{id, cause, 0});
  if (judged_here)
    object_cache::resolve(owner, id, cause, nullptr);
}

void local_work::detach(job& owner, task& any) {
  switch (any.leave()) {
  case task_state::waiting:
    break;
  case task_state::fetching:
    invariant(owner.fetching-- > 0, "a job counts its tasks that fetch");
    break;
  case task_state::ready:
    any.queue->remove(any);
    break;
  case task_state::dispatched:
    auto& worker = *node_.clients.at(any.worker);
    invariant(worker.tasks-- > 0, "a worker counts its tasks");
    worker.deadline.reset();
    lender::take_back(worker, any);
  }
}

void local_work::erase(job& owner, task& any) {
  detach(owner, any);
  owner.tasks.erase(task_id(any.spec.id));
}

void local_work::surrender(job& owner, task& unstarted) {
  owner.actors.erase(unstarted.spec.id);
  owner.reserved.erase(unstarted.spec.id);
  erase(owner, unstarted);
}

void local_work::worker_lost(client& worker, const worker_exit& report) {
  lose_actors(worker, report);
  take_posts(worker);
  blame_tasks(worker, report);
  invariant(worker.tasks == 0, "no task stays with a worker that has died");
}

void local_work::blame_tasks(client& worker, const worker_exit& report) {
  auto& owner = *worker.owner;
  std::vector<task*> left;
  for (auto next = owner.tasks.begin(); left.size() < worker.tasks; ++next)
    if (auto& each = *(*next).second; each.is_with(worker.link))
      left.push_back(&each);
  std::sort(left.begin(), left.end(), [](auto* a, auto* b) { return a->sequence > b->sequence; });
  id_map<bool> blocked;
  for (const auto& each : report.tasks)
    blocked[each.id] = each.blocked;

  for (auto* each : left) {
    const auto started = blocked.find(each->spec.id);
    if (started == blocked.end() && !each->has_steps) {
      detach(owner, *each);
      advance(owner, *each, true);
      continue;
    }
    const auto death = report.as_failure(node_.self.name);
    const auto cause =
        caused_by(death, failure_of(each->spec, failure_kind::worker_crashed, death.text));
    const auto verdict =
        started == blocked.end() ? blame::bystander : verdict_on(*each, started->second, report);
    const bool harmless = verdict == blame::bystander && settings_of(each->spec).retries > 0;
    owner.out.add(interrupted{each->spec.id, verdict, harmless ? nullptr : failed_value(cause)});
    erase(owner, *each);
  }
}

} // namespace troupe::scheduler
