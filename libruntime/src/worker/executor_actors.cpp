#include <troupe/errors.hpp>

#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

/// A killed actor's destructor does not run. It stays reachable, so that no leak is reported.
void keep_for_ever(std::shared_ptr<void> killed) {
  static auto* const mutex = new std::mutex;
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  const std::lock_guard lock(*mutex);
  kept->push_back(std::move(killed));
}

} // namespace

executor::~executor() {
  threads_.stop();
  for (const auto& [id, each] : actors_) {
    each->mailbox = nullptr;
    keep_for_ever(each);
  }
}

hosted_actor& executor::host(run_task&& constructor) {
  const auto& spec = constructor.spec;
  const auto* type = find_function(spec.function);
  auto& habit = habits_[type != nullptr ? type->actor_type : nullptr];
  auto& made =
      *(actors_[spec.id] = make_pooled<hosted_actor>(*client_, constructor, habit, ++last_serial_));
  auto& running = made.state.running();
  if ((running.slot = take_slot()) != nullptr)
    running.slot->actor = spec.id;
  // The tracker takes its mailbox to be open from the start.
  if (made.is_first_incarnation && running.journaled && !running.durable &&
      settings_of(spec).needs.cpus == 0)
    constructor.came = delivery::opening;
  made.inbox.add(std::move(constructor));
  return made;
}

void executor::accept_call(run_task&& call) {
  const auto& spec = call.spec;
  if (spec.kind == task_kind::construct) {
    ++queued_calls_;
    return addressed_.push_back(&host(std::move(call)));
  }
  auto* const target = lookup(actors_, spec.actor);
  if (target == nullptr)
    return; // The tracker deals with it, on hearing that the actor has ended.
  if (target->inbox.empty() || target->inbox.back().ends_batch)
    addressed_.push_back(target);
  ++queued_calls_;
  if (auto* caller = spec.step != 0 ? lookup(actors_, spec.parent) : nullptr)
    caller->routes.note_arrived(spec, target->serial);
  target->inbox.add(std::move(call));
}

void executor::on(client_lock&, close_mailbox&& record) {
  if (auto* target = lookup(actors_, record.id))
    target->inbox.is_open = false;
}

void executor::on(client_lock& held, retire_actor&& record) {
  auto* target = lookup(actors_, record.id);
  if (target == nullptr)
    return;
  // The calls that it will not run go back to the tracker, which must know them.
  client_->link.end_commit(held);
  if (record.hurried && !std::exchange(target->hurried, true) && !target->busy)
    time_destructor(*target);
  auto& running = target->state.running();
  if (target->busy && !record.moves && !running.cancelled) {
    overstaying_[record.id] = steady_clock::now() + limits::grace_after_cancel;
    running.cancelled = true;
    if (running.waiting != nullptr)
      held.wake(*running.waiting);
    wake_if_suspended(held, target->current, target->id);
  }
  if (std::exchange(target->retired, true))
    return;
  // A stop without an id, which is `again` if its destructor has run before.
  accept_call(
      {.spec = {.kind = task_kind::stop, .actor = record.id},
       .inputs = {},
       .attempt = 0,
       .alone = false,
       .again = record.muted ? std::make_shared<rerun>(rerun{.saves = record.moves}) : nullptr});
}

void executor::end_batch(client_lock& held) {
  if (!taking_work_)
    return;
  for (auto* target : addressed_) {
    target->inbox.back().ends_batch = true;
    give_turn(held, *target, false);
  }
  addressed_.clear();
}

void executor::abort_call(client_lock& held, const abort_task& order) {
  auto* target = lookup(actors_, order.actor);
  if (target == nullptr)
    return;
  // If it has finished, the tracker has its result by the time that this answer arrives.
  const bool before_start = target->current != order.id;
  if (before_start)
    target->cancelled.insert(order.id);
  client_->link.send(held, call_aborted{order.id, before_start}, flush_priority::now);
}

std::uint64_t executor::run_calls(client_lock& held, hosted_actor& target,
                                  std::optional<turn>& last, task_id awaited) {
  // While others wait for this thread.
  constexpr std::uint64_t calls_in_a_turn = 64;
  target.mode = actor_mode::awake;
  if (target.last_turn)
    destroy(held, target, last.emplace(std::move(*std::exchange(target.last_turn, nullptr))));
  std::uint64_t count = 0;
  for (bool goes_on = true; goes_on && !target.inbox.empty();) {
    const auto& call = target.inbox.front();
    const bool is_awaited = awaited != task_id{} && call.order.spec.id == awaited;
    if (target.busy) {
      target.state.running().mark(blame_page::activity::running);
      flush_soon(held);
    } else if (!begin_call(target, call.order)) {
      invariant(halted_ || !call.is_unsent(), "the tracker knows each call that is not run");
      target.inbox.pop();
      goes_on = !is_awaited || target.ended;
      continue;
    }
    const bool ends_batch = call.ends_batch;
    held.unlock();
    auto& done = last.emplace();
    target.state.run(call.order, ends_batch, done);
    held.lock();
    if (done.made.awaits != nullptr) {
      target.mode = actor_mode::suspended;
      ++blocked_;
      suspend(held, target.state.running(), target.id, *done.made.awaits);
      return count;
    }
    ++count;
    end_call(held, target, done);
    // The destructor may wait for the parent, which has what it waits for.
    if (done.end && is_awaited)
      target.last_turn = std::make_unique<turn>(std::move(done));
    else if (done.end)
      destroy(held, target, done);
    else if (done.has_been_long() && target.state.running().journaled)
      await_verdict(held);
    goes_on = awaited != task_id{} ? !is_awaited
                                   : count < calls_in_a_turn || target.ended || ready_.empty();
  }
  target.mode = actor_mode::idle;
  if (target.last_turn || !target.inbox.empty())
    give_turn(held, target, !target.last_turn);
  else if (target.abandoned)
    abandon(held, target.id);
  return count;
}

bool executor::begin_call(hosted_actor& target, const run_task& call) {
  --queued_calls_;
  const auto id = call.spec.id;
  if (target.ended || halted_ ||
      (target.retired && (id != task_id{} || call.spec.kind != task_kind::stop)) ||
      (!target.cancelled.empty() && target.cancelled.erase(id) > 0))
    return false;
  if (id != task_id{})
    target.current = id;
  target.busy = true;
  target.attempt = call.attempt;
  target.calls_made = 0;
  target.run_serial = next_run_serial();
  if (auto* const slot = target.state.running().slot; slot != nullptr && id != task_id{})
    occupy(*slot, id, target.id, call.came == delivery::direct);
  return true;
}

void executor::end_call(client_lock& held, hosted_actor& target, turn& done) {
  auto& running = target.state.running();
  target.busy = false;
  ++calls_run_;
  end_lock_wait(running);
  if (target.retired)
    time_destructor(target);
  auto call = target.inbox.pop();
  if (done.end)
    target.retired = true;
  else if (running.slot != nullptr)
    running.slot->doing = blame_page::activity::none;
  is_reporting_ = true;
  const bool absorbed = commits_.report(held, target, *call, done);
  is_reporting_ = false;
  if (absorbed && call->order.spec.kind == task_kind::construct)
    target.birth = std::move(call);
  else if (!absorbed && call->order.came == delivery::direct)
    flush_soon(held);
  else if (!absorbed)
    client_->link.flush(held, flush_priority::paced);
}

/// The tracker may have taken that call for the victim of a deadlock, and would then ignore all
/// that its actor did next.
void executor::await_verdict(client_lock& held) try {
  client_->link.ask(held, q::echo{});
} catch (const cancelled&) {
  return; // The worker is ending.
}

void executor::destroy(client_lock& held, hosted_actor& target, turn& last) {
  // Ahead of whatever the destructor sends, so that a crash in it cannot lead to a second one.
  if (last.end->how == ending::exited)
    client_->link.send(held, exiting{target.id}, flush_priority::now);
  target.state.running().cancelled = false;
  held.unlock();
  target.state.destroy(last);
  held.lock();
  client_->end_steps(held, target.state.running(), !target.state.running().muted);
  target.ended = true;
  overstaying_.erase(target.id);
  last.end->last_call = target.current;
  client_->link.out(held).add(*last.end);
  free_slot(target.state.running().slot);
  actors_.erase(target.id);
  client_->link.flush(held, flush_priority::paced);
}

void executor::time_destructor(const hosted_actor& target) {
  if (target.hurried)
    overstaying_[target.id] = steady_clock::now() + limits::hurried_destructor;
  else
    overstaying_.erase(target.id);
}

} // namespace troupe::worker
