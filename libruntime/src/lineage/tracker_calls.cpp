// The order of an actor's calls, which holds across its restarts.
#include <algorithm>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// Stopping an actor that is gone has succeeded.
value_ptr outcome_for(const task_record& call, const value_ptr& death) {
  return call.spec.kind == task_kind::stop ? std::make_shared<value>() : death;
}

} // namespace

void tracker::order_call(object_record& call) {
  auto& task = *call.task;
  if (closing_)
    await_at_close(task.spec);
  if (is_detached(task.spec.actor))
    return order_request(call);
  auto& target = *find(task.spec.actor);
  if (const auto found = target.actor ? supervisors_.end() : supervisors_.find(target.id);
      found != supervisors_.end())
    return stop_supervisor(call, found->second);
  if (!target.actor) {
    const auto gone = failure_of(task.spec, failure_kind::actor_died,
                                 "was called after the job's last handle to its actor was dropped");
    return settle(call, outcome_for(task, failed_value(gone)));
  }
  auto& actor = *target.actor;
  if (actor.death) {
    target.unread = target.unread && task.spec.kind == task_kind::stop;
    return settle(call, outcome_for(task, actor.death));
  }
  if (actor.last_words && task.spec.kind != task_kind::stop)
    return settle(call, actor.last_words);
  if (!await_inputs(call))
    return;
  if (task.missing > 0 || actor.held.contains(task.spec.parent))
    actor.held[task.spec.parent].push_back(call.id);
  else
    admit(actor, task);
  // There is no point in waiting out a back-off only to be stopped, unless its constructor has yet
  // to have a fair try.
  if (task.spec.kind == task_kind::stop && actor.phase == actor_phase::down &&
      (target.contents || actor.failures > 1) && actor.admitted.size() == 1 &&
      task.state == task_state::admitted)
    end_actor(target, failed_value(actor.death_by("has been stopped")), exit_kind::obeyed);
}

void tracker::admit(actor_record& actor, task_record& call) {
  call.state = task_state::admitted;
  actor.admitted.push_back(call.spec.id);
  ++actor.unsent;
  send_calls(actor);
}

void tracker::send_calls(actor_record& actor) {
  if (actor.unsent == 0 || actor.phase != actor_phase::serving || actor.leaving)
    return;
  // Each call carries its own copy of its inputs, so only so many are out at a time. A crash must
  // cost an actor that restarts fresh no call but the running one, so it has just that.
  const std::uint64_t window = actor.plan().state == recover::fresh ? 1 : 8 * limits::mib;
  for (; actor.unsent > 0 && actor.bytes_sent < window; --actor.unsent) {
    const auto* call = find(actor.admitted[actor.admitted.size() - actor.unsent]);
    if (call == nullptr || !call->task)
      continue;
    auto& task = *call->task;
    // A crash in the destructor ends the actor, and must not take earlier work with it.
    if (task.spec.kind == task_kind::stop && (actor.bytes_sent > 0 || !actor.constructed))
      return;
    const auto inputs = inputs_of(task);
    auto bytes = sizeof(task_spec) + task.spec.arguments.size();
    for (const auto& input : inputs)
      bytes += input->bytes.size();
    actor.bytes_sent += task.bytes_sent = static_cast<std::uint32_t>(bytes);
    nodes_[*actor.node].out.add_fields<assign>(task.spec, inputs, task.attempt, false, rerun_ptr());
  }
}

void tracker::release_calls(actor_id id, object_id caller) {
  if (is_detached(id))
    return release_requests(id, caller);
  auto& object = *find(id);
  auto& actor = *object.actor;
  if (const auto queue = actor.held.find(caller); queue != actor.held.end()) {
    for (auto& calls = queue->second; !calls.empty(); calls.pop_front()) {
      const auto* call = find(calls.front());
      if (call == nullptr || !call->task || call->task->state == task_state::admitted)
        continue;
      if (call->task->missing > 0)
        return;
      admit(actor, *call->task);
    }
    actor.held.erase(queue);
  }
  end_if_drained(object);
}

void tracker::call_ended(const task_record& call) {
  if (is_detached(call.spec.actor) && call.state != task_state::admitted)
    unblocked_callers_.emplace_back(call.spec.actor, call.spec.parent);
  auto* actor = find(call.spec.actor)->actor.get();
  if (actor == nullptr || actor->death)
    return;
  if (call.state != task_state::admitted || actor->last_words)
    unblocked_callers_.emplace_back(call.spec.actor, call.spec.parent);
  if (call.state != task_state::admitted)
    return;
  auto& order = actor->admitted;
  if (order.front() != call.spec.id)
    ++actor->cancelled;
  else
    for (order.pop_front(); actor->cancelled > 0; --actor->cancelled, order.pop_front())
      if (const auto* next = find(order.front()); next != nullptr && next->task)
        break;
  if (constexpr std::size_t modest = 64; order.empty() && order.capacity() > modest)
    order.shrink_to_fit();
  actor->unsent = std::min(actor->unsent, order.size());
  actor->bytes_sent -= call.bytes_sent;
  send_calls(*actor);
}

void tracker::on(node_index, call_aborted&& record) {
  auto* call = find(record.id);
  if (call == nullptr || !call->task || !call->task->aborted())
    return;
  auto cause = std::exchange(call->task->extras->abort_cause, nullptr);
  if (record.before_start)
    settle(*call, std::move(cause));
  else
    answer_cancellers(*call->task, false);
}

object_record* tracker::take_back_calls(actor_record& actor, const actor_ended& news) {
  std::vector<object_record*> sent;
  for (std::size_t i = 0; i < actor.admitted.size() - actor.unsent; ++i)
    if (auto* call = find(actor.admitted[i]); call != nullptr && call->task)
      sent.push_back(call);
  actor.bytes_sent = 0;
  actor.unsent = actor.admitted.size();
  // Results travel in batches, so more calls may have run than the home has heard of.
  const auto last = std::find_if(sent.begin(), sent.end(),
                                 [&](const auto* call) { return call->id == news.last_call; });
  const bool unknown = news.how == ending::node_lost;
  const auto past_started = unknown ? sent.end() : last == sent.end() ? sent.begin() : last + 1;
  for (auto* call : sent)
    call->task->bytes_sent = 0;
  for (auto next = sent.begin(); next != sent.end(); ++next) {
    auto& task = *(*next)->task;
    if (next < past_started) {
      ++task.attempt;
      task.again = true;
      if (task.aborted())
        task.extras->abort_cause = nullptr;
      answer_cancellers(task, false);
    } else if (task.aborted()) {
      settle(**next, task.extras->abort_cause);
    }
  }
  return unknown && !sent.empty() ? sent.front() : last != sent.end() ? *last : nullptr;
}

void tracker::fail_calls(object_record& object) {
  auto& actor = *object.actor;
  std::vector<task_id> calls(actor.admitted.begin(), actor.admitted.end());
  actor.admitted.clear();
  actor.admitted.shrink_to_fit();
  actor.unsent = 0;
  for (const auto& [caller, held] : std::exchange(actor.held, {}))
    calls.insert(calls.end(), held.begin(), held.end());
  for (const auto id : calls) {
    if (auto* call = find(id); call != nullptr && call->task) {
      object.unread = object.unread && call->task->spec.kind == task_kind::stop;
      settle(*call, outcome_for(*call->task, actor.death));
    }
  }
}

} // namespace troupe::lineage
