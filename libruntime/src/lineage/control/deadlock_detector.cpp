#include "lineage/control/deadlock_detector.hpp"

#include "lineage/control/work_router.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

failure deadlock_of(const task_spec& victim, std::string text) {
  auto cause = failure_of(victim, failure_kind::deadlock, std::move(text));
  cause.exception_type = "troupe::deadlock";
  return cause;
}

} // namespace

const long_wait* deadlock_detector::report_on(const object_record& object) const {
  const auto found = reports_.find(object.id);
  return found != reports_.end() && object.task && found->second.attempt == object.task->attempt
             ? &found->second
             : nullptr;
}

std::optional<wait_for> deadlock_detector::wait_of(object_id id) const {
  const auto* object = job_.objects.find_unfinished(id);
  if (object == nullptr || object->contents || object->task->aborted())
    return std::nullopt;
  const auto& task = *object->task;
  const auto* host =
      is_call(task.spec.kind) ? job_.objects.at(task.spec.actor).actor.get() : object->actor.get();
  if (host != nullptr && (host->ends_soon() || host->awaits_order()))
    return std::nullopt;
  if (const auto* report = report_on(*object))
    return settings_of(task.spec).timeout_ns > 0
               ? std::nullopt
               : std::optional(wait_for{report->awaits, report->needed});
  // It ends as soon as any one of its inputs fails.
  wait_for inputs;
  std::ranges::copy_if(task.spec.inputs, std::back_inserter(inputs.awaits),
                       [&](object_id each) { return !job_.objects.at(each).contents; });
  if (!inputs.awaits.empty())
    return inputs;
  return host != nullptr && !object->actor ? wait_in_queue(*object) : std::nullopt;
}

std::optional<wait_for> deadlock_detector::wait_in_queue(const object_record& call) const {
  const auto& spec = call.task->spec;
  const auto& target = job_.objects.at(spec.actor);
  const auto& actor = *target.actor;
  const auto held = actor.held.find(spec.parent);
  const auto next = call.task->state() != task_state::admitted
                        ? (held != actor.held.end() ? held->second.front() : call.id)
                    : target.task ? target.id
                                  : actor.admitted.front();
  return next != call.id ? std::optional(wait_for{{next}}) : std::nullopt;
}

wait_graph deadlock_detector::graph() const {
  wait_graph waits;
  std::vector<object_id> left;
  for (const auto& [id, report] : reports_)
    left.push_back(id);
  while (!left.empty()) {
    const auto id = left.back();
    left.pop_back();
    if (auto found = waits.contains(id) ? std::nullopt : wait_of(id)) {
      left.insert(left.end(), found->awaits.begin(), found->awaits.end());
      waits[id] = std::move(*found);
    }
  }
  return waits;
}

void deadlock_detector::tick() {
  if (reports_.empty() || job_.now < next_check_)
    return;
  boost::unordered::erase_if(reports_, [this](const auto& item) {
    const auto* object = job_.objects.find(item.first);
    return object == nullptr || report_on(*object) == nullptr;
  });
  auto waits = graph();
  // This keeps the search to about a twentieth of the tracker's time.
  next_check_ = job_.now + std::chrono::microseconds(5) * waits.size();
  const auto cycles = cycles_in(waits, deadlocked(waits));
  for (const auto& each : cycles)
    break_cycle(each);
  if (cycles.empty() && job_.actors.detached.actor())
    report_blocked_call(std::move(waits));
}

void deadlock_detector::break_cycle(std::vector<object_id> cycle) {
  const auto record_of = [this](object_id id) -> object_record& { return job_.objects.at(id); };
  if (!std::ranges::all_of(cycle, [this](object_id id) { return wait_of(id).has_value(); }))
    return; // Breaking another has ended a part of it.
  // The least is lost with what has not started, and the most with what an actor is in the middle
  // of.
  const auto cost = [&](object_id id) {
    const auto& each = record_of(id);
    const bool is_task = each.task->spec.kind == task_kind::function;
    const bool started = report_on(each) != nullptr;
    return std::tuple(each.actor != nullptr, started, is_task != started, id);
  };
  std::ranges::rotate(cycle, std::ranges::min_element(cycle, {}, cost));
  std::vector<holdup> holdups;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const auto& each = record_of(cycle[i]);
    const auto& next = record_of(cycle[(i + 1) % cycle.size()]);
    const bool queued =
        report_on(each) == nullptr && std::ranges::count(each.task->spec.inputs, next.id) == 0;
    holdups.push_back({subject_of(next.task->spec), queued});
  }
  auto& victim = record_of(cycle.front());
  const auto cause = deadlock_of(victim.task->spec, describe_deadlock(holdups));
  job_.history.note(history::mark_kind::failure, victim.id, {}, headline(cause));
  if (victim.actor && !victim.actor->node())
    job_.actors.lives.fail(victim, failed_value(cause));
  else if (victim.actor || (is_call(victim.task->spec.kind) && report_on(victim) != nullptr))
    job_.actors.lives.roll_back(victim.actor ? victim : record_of(victim.task->spec.actor),
                                {failed_value(cause), true});
  else
    work_router(job_).abort(victim, cause);
}

void deadlock_detector::report_blocked_call(wait_graph waits) {
  const auto& own = job_.objects.at(*job_.actors.detached.actor());
  if (!own.task && own.actor->admitted.empty())
    return;
  const auto running = own.task ? own.id : own.actor->admitted.front();
  // A request that waits for itself never ends, so this asks whether the call could end without
  // them.
  std::vector<task_id> requests;
  for (const auto& [id, each] : waits)
    for (const auto other : each.awaits)
      if (const auto* call = job_.objects.find_unfinished(other);
          call != nullptr && is_detached(call->task->spec.actor) &&
          call->task->state() == task_state::admitted)
        requests.push_back(other);
  for (const auto id : requests)
    waits[id] = {{id}};
  const auto stuck = deadlocked(waits);
  if (!stuck.contains(running))
    return;
  blocked_call news{running.low, {}};
  id_set seen{running};
  for (std::vector left{running}; !left.empty();) {
    const auto id = left.back();
    left.pop_back();
    for (const auto other : waits.at(id).awaits) {
      if (other == id)
        news.requests.push_back(id);
      else if (stuck.contains(other) && seen.insert(other).second)
        left.push_back(other);
    }
  }
  job_.head.out.add(news);
}

void deadlock_detector::on(const break_deadlock& record) {
  const auto own = job_.actors.detached.actor();
  auto* call = own ? job_.objects.find_unfinished(local_id(*own, record.position)) : nullptr;
  if (call == nullptr || call->actor || report_on(*call) != nullptr)
    return;
  work_router(job_).abort(*call, deadlock_of(call->task->spec, record.cycle));
}

} // namespace troupe::lineage
