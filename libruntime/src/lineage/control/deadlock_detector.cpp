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

void deadlock_detector::on(node_index, long_wait&& record) {
  auto& report = *(reports_[record.id] = std::make_unique<wait_report>());
  report.attempt = record.attempt;
  report.needed = static_cast<std::uint32_t>(record.needed);
  report.awaits.assign(record.awaits.begin(), record.awaits.end());
}

auto deadlock_detector::report_on(const object_record& object) const -> const wait_report* {
  const auto* found = reports_.find(object.id);
  return found != nullptr && object.task && found->attempt == object.task->attempt ? found
                                                                                   : nullptr;
}

std::optional<wait_for> deadlock_detector::wait_of(object_id id) const {
  const auto* object = job_.objects.find_unfinished(id);
  if (object == nullptr || object->contents || object->task->aborted() || object->task->is_held)
    return std::nullopt;
  const auto& task = *object->task;
  if (task.is_deferred()) {
    auto why = job_.builtins.status_of(*object);
    return why.awaits.empty() || why.on == reliance::loose
               ? std::nullopt
               : std::optional(wait_for{std::move(why.awaits)});
  }
  const auto* host =
      is_call(task.spec.kind) ? job_.objects.at(task.spec.actor).actor.get() : object->actor.get();
  if (host != nullptr && (host->ends_soon() || host->awaits_order()))
    return std::nullopt;
  if (const auto* report = report_on(*object))
    return settings_of(task.spec).timeout_ns > 0
               ? std::nullopt
               : std::optional(
                     wait_for{{report->awaits.begin(), report->awaits.end()}, report->needed});
  // It ends as soon as any one of its inputs fails.
  wait_for inputs;
  std::ranges::copy_if(task.spec.inputs, std::back_inserter(inputs.awaits),
                       [&](object_id each) { return !job_.objects.at(each).contents; });
  if (!inputs.awaits.empty())
    return inputs;
  return host != nullptr && !object->actor ? wait_in_queue(*object) : wait_for_devices(task);
}

std::optional<wait_for> deadlock_detector::wait_for_devices(const task_record& task) const {
  const auto& options = settings_of(task.spec);
  if (!needs_devices(options.needs) || options.slot.allocation != object_id{})
    return std::nullopt;
  wait_for any;
  for (const auto& node : job_.nodes.configured()) {
    if (!fits(options.needs, node.total))
      continue;
    const auto held = holdings_.find(node.name);
    if (auto room = node.total;
        held == holdings_.end() || devices_fit(options.needs, room -= held->second.amount))
      return std::nullopt;
    for (const auto& [id, amount] : held->second.holders)
      if (devices_overlap(amount, options.needs))
        any.awaits.push_back(id);
  }
  return any.awaits.empty() ? std::nullopt : std::optional(std::move(any));
}

bool deadlock_detector::may_let_go(const object_record& waiter, const wait_report& report) const {
  const auto has_ended = [&](object_id id) { return job_.objects.find_unfinished(id) == nullptr; };
  if (std::cmp_greater_equal(std::ranges::count_if(report.awaits, has_ended), report.needed))
    return true;
  for (const auto* each = &waiter; each != nullptr && each->task->spec.kind == task_kind::function;
       each = job_.objects.find_unfinished(each->task->spec.parent))
    if (settings_of(each->task->spec).timeout_ns > 0)
      return true;
  return false;
}

void deadlock_detector::count_holdings() {
  holdings_.clear();
  for (const auto& [id, each] : reports_) {
    const auto& waiter = job_.objects.at(id);
    const auto& holder =
        is_call(waiter.task->spec.kind) ? job_.objects.at(waiter.task->spec.actor) : waiter;
    const auto node = holder.host();
    if (!node)
      continue;
    const auto& options = settings_of(holder.actor ? holder.actor->origin : holder.task->spec);
    if (!needs_devices(options.needs) || options.slot.allocation != object_id{} ||
        may_let_go(waiter, *each))
      continue;
    auto& here = holdings_[job_.nodes.name_of(*node)];
    here.amount += options.needs;
    here.holders.emplace_back(id, options.needs);
  }
}

std::optional<wait_for> deadlock_detector::wait_in_queue(const object_record& call) const {
  const auto& spec = call.task->spec;
  const auto& target = job_.objects.at(spec.actor);
  const auto& actor = *target.actor;
  const auto held = actor.held.find(caller_of(spec));
  const auto next = call.task->state() != task_state::admitted
                        ? (held != actor.held.end() ? held->second.front() : call.id)
                    : target.task ? target.id
                                  : actor.admitted.front();
  return next != call.id ? std::optional(wait_for{{next}}) : std::nullopt;
}

wait_graph deadlock_detector::graph() const {
  wait_graph waits;
  std::vector<object_id> left;
  id_set unhindered;
  const auto may_end = [&](object_id id) {
    return unhindered.contains(id) || (!wait_of(id) && unhindered.insert(id).second);
  };
  // Most wait for one thing that waits for nothing. That may be a request, of which the registry
  // hears.
  for (const auto& [id, each] : reports_)
    if (job_.durable.hosts_any() || each->awaits.size() != 1 || !may_end(each->awaits.front()))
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
  if (reports_.size() == 0 || job_.now < next_check_)
    return;
  std::vector<object_id> stale;
  for (const auto& [id, each] : reports_)
    if (const auto* object = job_.objects.find(id);
        object == nullptr || report_on(*object) == nullptr)
      stale.push_back(id);
  for (const auto id : stale)
    reports_.erase(id);
  count_holdings();
  auto waits = graph();
  // This keeps the search to about a twentieth of the tracker's time.
  next_check_ = job_.now + std::chrono::microseconds(2 * reports_.size());
  for (const auto& [id, each] : waits)
    next_check_ += std::chrono::microseconds(4 + each.awaits.size());
  const auto cycles = cycles_in(waits, deadlocked(waits));
  break_cycles(cycles);
  if (cycles.empty() && job_.durable.hosts_any())
    report_blocked_calls(std::move(waits));
}

bool deadlock_detector::is_starved(object_id id) const {
  const auto* object = job_.objects.find_unfinished(id);
  const auto is_settled = [&](object_id input) {
    return job_.objects.at(input).contents != nullptr;
  };
  return object != nullptr && !is_call(object->task->spec.kind) && !object->task->is_deferred() &&
         report_on(*object) == nullptr &&
         std::ranges::all_of(object->task->spec.inputs, is_settled);
}

void deadlock_detector::break_cycles(const std::vector<std::vector<object_id>>& cycles) {
  // On a cluster, a node may join that has what is lacking.
  const auto patience = job_.settings.has_head ? limits::placement_wait : std::chrono::seconds(0);
  const auto earlier = std::exchange(starved_, {});
  const std::vector<object_id>* due = nullptr;
  bool has_broken_any = false;
  for (const auto& cycle : cycles) {
    const auto starved =
        std::ranges::find_if(cycle, [this](object_id id) { return is_starved(id); });
    if (starved == cycle.end()) {
      break_cycle(cycle);
      has_broken_any = true;
      continue;
    }
    const auto known = earlier.find(*starved);
    const auto since = starved_[*starved] = known != earlier.end() ? known->second : job_.now;
    if (job_.now - since >= patience)
      due = &cycle;
  }
  // The end of any other cycle may free what this one lacks.
  if (due != nullptr && !has_broken_any)
    break_cycle(*due);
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
    return std::tuple(each.task->spec.kind == task_kind::builtin, each.actor != nullptr, started,
                      is_task != started, id);
  };
  std::ranges::rotate(cycle, std::ranges::min_element(cycle, {}, cost));
  std::vector<holdup> holdups;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const auto& each = record_of(cycle[i]);
    const auto& next = record_of(cycle[(i + 1) % cycle.size()]);
    const bool queued = report_on(each) == nullptr && !each.task->is_deferred() &&
                        std::ranges::count(each.task->spec.inputs, next.id) == 0;
    auto by = subject_of(next.task->spec);
    if (auto needs = settings_of(each.task->spec).needs; is_starved(each.id)) {
      needs.cpus = 0;
      by += " (for " + describe(needs) + ')';
    }
    holdups.push_back({std::move(by), queued});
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

void deadlock_detector::report_blocked_calls(wait_graph waits) {
  // A request that waits for itself never ends, so this asks whether a call could end without them.
  std::vector<task_id> requests;
  for (const auto& [id, each] : waits)
    for (const auto other : each.awaits)
      if (const auto* call = job_.objects.find_unfinished(other);
          call != nullptr && is_durable(call->task->spec.actor) &&
          call->task->state() == task_state::admitted)
        requests.push_back(other);
  for (const auto id : requests)
    waits[id] = {{id}};
  const auto stuck = deadlocked(waits);
  for (const auto running : stuck) {
    const auto& object = job_.objects.at(running);
    const auto* who = job_.durable.find(object.actor ? running : object.task->spec.actor);
    if (who == nullptr || report_on(object) == nullptr)
      continue;
    blocked_call news{who->stay, {counterpart_of(running), subject_of(object.task->spec)}};
    id_set seen{running};
    for (std::vector left{running}; !left.empty();) {
      const auto id = left.back();
      left.pop_back();
      for (const auto other : waits.at(id).awaits) {
        if (other == id)
          news.awaits.push_back(id);
        else if (stuck.contains(other) && seen.insert(other).second)
          left.push_back(other);
      }
    }
    job_.durable.out.add(news);
  }
}

void deadlock_detector::on(const break_deadlock& record) {
  auto* call = job_.objects.find_unfinished(counterpart_of(record.request));
  if (call == nullptr || call->actor || report_on(*call) != nullptr)
    return;
  work_router(job_).abort(*call, deadlock_of(call->task->spec, record.cycle));
}

} // namespace troupe::lineage
