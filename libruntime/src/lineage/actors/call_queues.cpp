#include "lineage/actors/call_queues.hpp"

#include "lineage/builtins/triggers.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

std::uint32_t bytes_of(const task_spec& call, const std::vector<value_ptr>& inputs) {
  auto bytes = sizeof(task_spec) + call.arguments.size();
  for (const auto& input : inputs)
    bytes += input->bytes.size();
  return static_cast<std::uint32_t>(bytes);
}

std::vector<task_id> all_calls_of(const actor_record& actor) {
  std::vector<task_id> calls(actor.admitted.begin(), actor.admitted.end());
  for (const auto& [caller, held] : actor.held)
    calls.insert(calls.end(), held.begin(), held.end());
  return calls;
}

} // namespace

void call_queues::enqueue(actor_record& actor, task_record& call) {
  if (call.missing > 0 || actor.held.contains(caller_of(call.spec)))
    actor.held[caller_of(call.spec)].push_back(call.spec.id);
  else
    admit(actor, call);
}

void call_queues::admit(actor_record& actor, task_record& call) {
  call.admit();
  call.serial = job_.tasks.next_serial();
  if (call.spec.id == actor.unheard_crash) {
    actor.unheard_crash = {};
    call.more().retries_used = call.attempt = 1;
    call.again = true;
  }
  actor.admitted.push_back(call.spec.id);
  ++actor.unsent;
  send(actor);
}

void call_queues::admit_direct(actor_record& actor, task_record& call, task_id behind) {
  call.admit();
  call.serial = job_.tasks.next_serial();
  actor.bytes_sent += call.bytes_sent = bytes_of(call.spec, job_.placement.inputs_of(call));
  // Those behind it were on their way to the worker. One that has been cancelled keeps its place.
  auto& order = actor.admitted;
  const auto past_sent = order.rbegin() + static_cast<std::ptrdiff_t>(actor.unsent);
  const bool is_first = actor.cancelled == 0 && job_.objects.find_unfinished(behind) == nullptr;
  const auto place = (is_first ? order.rend() : std::find(past_sent, order.rend(), behind)).base();
  // Boost 1.81 can fail an assertion of its own in inserting before a sole element.
  if (order.size() == 1 && place == order.begin())
    order.push_back(std::exchange(order.front(), call.spec.id));
  else
    order.insert(place, call.spec.id);
  // Direct calls that never end must not keep these waiting.
  if ((actor.unsent > 0 || actor.drain_cause) && std::exchange(actor.takes_direct_calls, false))
    job_.nodes[*actor.node()].out.add(close_mailbox{call.spec.actor});
}

bool call_queues::may_take_direct_calls(const actor_record& actor) const {
  // After a crash, each call is on record before it starts, until the culprit is found.
  return !actor.log.empty() && !actor.rerunning && !actor.drain_cause && actor.crashes == 0 &&
         actor.unheard_crash == task_id{} && actor.needs().cpus == 0 && !actor.plan().durable;
}

void call_queues::send(actor_record& actor) {
  if (actor.unsent == 0 || actor.phase() != actor_phase::serving || actor.leaving())
    return;
  // Each call carries its own copy of its inputs, so only so many bytes are out at a time. An actor
  // that restarts fresh has one call at a time, so that a crash costs it only the running one.
  const std::uint64_t window =
      actor.plan().state == recover::fresh || actor.rerunning ? 1 : 8 * limits::mib;
  for (; actor.unsent > 0 && actor.bytes_sent < window; --actor.unsent) {
    const auto* call =
        job_.objects.find_unfinished(actor.admitted[actor.admitted.size() - actor.unsent]);
    if (call == nullptr)
      continue;
    auto& task = *call->task;
    // A crash in the destructor ends the actor, and must not take earlier work with it.
    if (task.spec.kind == task_kind::stop && (actor.bytes_sent > 0 || !actor.constructed))
      return;
    const auto inputs = job_.placement.inputs_of(task);
    actor.bytes_sent += task.bytes_sent = bytes_of(task.spec, inputs);
    actor.takes_direct_calls =
        actor.unsent == 1 && task.spec.kind == task_kind::call && may_take_direct_calls(actor);
    job_.nodes[*actor.node()].out.add_fields<assign>(
        task.spec, inputs, task.attempt, false, rerun_ptr(),
        actor.takes_direct_calls ? delivery::opening : delivery::closing);
  }
}

void call_queues::end(object_record& call, value_ptr outcome, std::optional<node_index> knows) {
  const bool first = !call.contents;
  const auto task = job_.tasks.end(call, std::move(outcome), knows);
  const auto& spec = task->spec;
  const bool was_admitted = task->state() == task_state::admitted;
  auto& target = job_.objects.at(spec.actor);
  if (first && target.actor && target.actor->plan().durable) {
    call.unread = false;
    job_.durable.call_ended(call, spec.actor);
  }
  if (target.is_live_actor() ? !was_admitted || target.actor->drain_cause
                             : !was_admitted && is_durable(spec.actor))
    unblocked.emplace_back(spec.actor, caller_of(spec));
  if (!was_admitted || !target.is_live_actor())
    return;
  auto& actor = *target.actor;
  auto& order = actor.admitted;
  if (order.front() != spec.id)
    ++actor.cancelled;
  else
    for (order.pop_front();
         actor.cancelled > 0 && job_.objects.find_unfinished(order.front()) == nullptr;
         order.pop_front())
      --actor.cancelled;
  if (constexpr std::size_t modest = 64; order.empty() && order.capacity() > modest)
    order.shrink_to_fit();
  actor.unsent = std::min(actor.unsent, order.size());
  actor.bytes_sent -= task->bytes_sent;
  send(actor);
}

void call_queues::refuse(object_record& call, const value_ptr& death) {
  if (call.task->spec.kind == task_kind::stop)
    return end(call, carried_value());
  job_.objects.at(call.task->spec.actor).unread = false;
  end(call, death);
}

void call_queues::on(const call_aborted& record) {
  auto* call = job_.objects.find_unfinished(record.id);
  if (call == nullptr || !call->task->aborted())
    return;
  auto cause = std::exchange(call->task->extras->abort_cause, nullptr);
  if (record.before_start)
    end(*call, std::move(cause));
  else
    job_.tasks.answer_cancellers(*call->task, false);
}

object_record* call_queues::take_back(actor_record& actor, const actor_ended& news) {
  std::vector<object_record*> sent;
  for (std::size_t i = 0; i < actor.admitted.size() - actor.unsent; ++i)
    if (auto* call = job_.objects.find_unfinished(actor.admitted[i]))
      sent.emplace_back(call)->task->bytes_sent = 0;
  actor.bytes_sent = 0;
  actor.unsent = actor.admitted.size();
  // Results travel in batches, so more calls may have run than the tracker has heard of.
  const auto last = std::ranges::find(sent, news.last_call, &object_record::id);
  const bool unknown = news.how == ending::node_lost;
  const auto past_started = last != sent.end() && !unknown    ? last + 1
                            : unknown || news.last_was_direct ? sent.end()
                                                              : sent.begin();
  for (auto next = sent.begin(); next != sent.end(); ++next) {
    auto& task = *(*next)->task;
    if (next < past_started && !(task.aborted() && task.is_timer_call() && next != sent.begin())) {
      ++task.attempt;
      task.again = true;
      if (task.aborted())
        task.extras->abort_cause = nullptr;
      job_.tasks.answer_cancellers(task, false);
    } else if (task.aborted()) {
      end(**next, task.extras->abort_cause);
    }
  }
  return unknown && !sent.empty() ? sent.front() : last != sent.end() ? *last : nullptr;
}

void call_queues::refuse_all(object_record& dead) {
  auto& actor = *dead.actor;
  const auto calls = all_calls_of(actor);
  actor.admitted.clear();
  actor.admitted.shrink_to_fit();
  actor.unsent = 0;
  actor.held.clear();
  for (const auto id : calls)
    if (auto* call = job_.objects.find_unfinished(id))
      refuse(*call, actor.death());
}

void call_queues::end_own_deferred(actor_record& actor) {
  for (const auto id : all_calls_of(actor))
    if (auto* call = job_.objects.find_unfinished(id);
        call != nullptr && call->task->spec.terms && call->task->spec.parent == actor.origin.id)
      end(*call, cancellation_by_reset(call->task->spec));
}

} // namespace troupe::lineage
