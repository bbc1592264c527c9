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
    each->inbox.mailbox = nullptr;
    keep_for_ever(each);
  }
}

void executor::accept_call(run_task&& call) {
  const auto& spec = call.spec;
  if (spec.kind == task_kind::construct) {
    const auto* constructor = find_function(spec.function);
    auto& habit = habits_[constructor != nullptr ? constructor->actor_type : nullptr];
    const auto made = actors_[spec.id] = make_pooled<hosted_actor>(*client_, call, habit);
    if (auto* slot = made->state.running().slot = take_slot())
      slot->actor = spec.id;
    // The two keep each other alive until the actor ends, and `mailbox` is cleared.
    made->inbox.mailbox = spawn_actor_([this, made](call_batch& next) { take_batch(*made, next); });
    made->serial = ++last_serial_;
  }
  const auto target = actors_.find(spec.kind == task_kind::construct ? spec.id : spec.actor);
  if (target == actors_.end())
    return; // The tracker deals with it, on hearing that the actor has ended.
  if (!target->second->inbox.has_unposted())
    addressed_.push_back(target->second);
  if (auto* caller = spec.step != 0 ? lookup(actors_, spec.parent) : nullptr)
    if (const auto route = caller->routes.find(spec.actor);
        route != caller->routes.end() && route->second.awaited == spec.id)
      route->second.reached = target->second->serial;
  target->second->inbox.add(std::move(call));
  ++queued_calls_;
}

bool executor::call_here(client_lock& held, task_spec& call, const std::vector<entry*>& inputs,
                         bool eligible) {
  auto* const caller = lookup(actors_, call.parent);
  auto* const callee = lookup(actors_, call.actor);
  if (caller == nullptr)
    return false;
  auto& routes = caller->routes;
  const auto route = routes.find(call.actor);
  const auto& running = caller->state.running();
  if (callee == nullptr || !running.journaled || call.step <= running.recorded) {
    routes.erase(call.actor);
    return false;
  }
  if (!eligible || call.kind != task_kind::call || route == routes.end() ||
      route->second.reached != callee->serial || !callee->inbox.is_open || callee->retired ||
      caller->retired) {
    if (routes.size() > 2 * actors_.size())
      routes.clear();
    routes[call.actor] = {call.id};
    return false;
  }
  client_->link.out(held).add_fields<direct_call>(call, callee->inbox.last());
  client_->link.flush(held, flush_priority::paced);
  callee->inbox.add({std::move(call), values_of(inputs), 0, false, nullptr, delivery::direct});
  ++queued_calls_;
  post_calls(held, *callee);
  return true;
}

void executor::on(client_lock&, close_mailbox&& record) {
  if (auto* target = lookup(actors_, record.id))
    target->inbox.is_open = false;
}

void executor::on(client_lock& held, retire_actor&& record) {
  auto* target = lookup(actors_, record.id);
  if (target == nullptr)
    return;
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
  for (const auto& target : addressed_)
    post_calls(held, *target);
  addressed_.clear();
}

void executor::post_calls(client_lock& held, hosted_actor& target) {
  if (!target.inbox.has_unposted())
    return;
  waking_ += target.awake || target.inbox.has_posted() ? 0 : 1;
  target.inbox.post(held);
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

void executor::take_batch(hosted_actor& target, call_batch& arrived) {
  turn last; // Both outlive the lock, as their destructors take it.
  actor_mailbox closed;
  client_lock held(client_->link);
  const bool resumes = arrived.calls.empty();
  if (!resumes && !target.inbox.is_next(arrived, target.paused.empty()))
    return;
  --waking_;
  ++running_;
  target.awake = true;
  if (resumes)
    client_->link.flush(held, flush_priority::paced);
  for (auto calls = resumes ? std::exchange(target.paused, {}) : std::move(arrived.calls);
       !calls.empty(); calls = target.inbox.take_early()) {
    if (run_calls(held, target, calls, last))
      continue;
    --running_;
    ++blocked_;
    suspend(held, target.state.running(), target.id, *last.made.awaits);
    start_if_free(held);
    return flush(held);
  }
  if (target.ended) {
    post_calls(held, target); // So that they are counted off.
    closed = std::exchange(target.inbox.mailbox, nullptr);
  }
  target.awake = false;
  waking_ += target.inbox.has_posted() ? 1 : 0;
  --running_;
  flush(held);
}

bool executor::run_calls(client_lock& held, hosted_actor& target, std::vector<run_task>& calls,
                         turn& last) {
  auto* const slot = target.state.running().slot;
  for (auto at = std::exchange(target.paused_at, 0); at < calls.size(); ++at) {
    const auto& call = calls[at];
    if (target.busy)
      target.state.running().mark(blame_page::activity::running);
    else if (!begin_call(target, call))
      continue;
    held.unlock();
    last = {};
    last = target.state.run(call, at + 1 == calls.size());
    held.lock();
    if (last.made.awaits != nullptr) {
      target.paused = std::move(calls);
      target.paused_at = at;
      return false;
    }
    target.busy = false;
    end_lock_wait(target.state.running());
    if (target.retired)
      time_destructor(target);
    report(held, target, call, last);
    if (last.end) {
      destroy(held, target, last);
      free_slot(slot);
      actors_.erase(target.id);
    } else if (slot != nullptr) {
      slot->doing = blame_page::activity::none;
    }
    client_->link.flush(held, flush_priority::paced);
  }
  return true;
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
  target.run_serial = next_run_serial();
  if (auto* const slot = target.state.running().slot; slot != nullptr && id != task_id{})
    occupy(*slot, id, target.id, call.came == delivery::direct);
  return true;
}

void executor::report(client_lock& held, hosted_actor& target, const run_task& call, turn& done) {
  auto& link = client_->link;
  auto& out = link.out(held);
  auto& running = target.state.running();
  const auto& result = done.made.result;
  const bool has_state = done.saved && done.saved->state;
  // A stored result is made again from the state before its call.
  if (!has_state || is_stored(result.contents))
    link.send_state(held, running);
  out.keep_whole();
  if (done.must_save)
    out.add(save_follows{target.id});
  if (result.contents && running.confined)
    out.add(reproduced{call.spec.id, result.contents, result.block});
  else if (result.contents)
    out.add_fields<protocol::done>(call.spec.id, result.contents, result.block, done.made.digest,
                                   done.made.took, done.found);
  if (has_state) {
    if (!running.unsent_state)
      link.send_state_later(held, running);
    std::swap(running.unsent_state, done.saved);
    std::swap(running.unsent_handles, done.state_handles);
  } else if (done.saved) {
    out.add(*done.saved);
  }
  if (call.came == delivery::direct && result.contents)
    client_->settle(held, call.spec.id, result.contents);
  if (done.notice)
    out.add(*done.notice);
  if (done.end || call.spec.kind == task_kind::resume)
    link.send_states(held);
  if (call.spec.kind == task_kind::resume)
    out.add(replayed{target.id});
}

void executor::destroy(client_lock& held, hosted_actor& target, turn& last) {
  // Ahead of whatever the destructor sends, so that a crash in it cannot lead to a second one.
  if (last.end->how == ending::exited)
    client_->link.send(held, exiting{target.id}, flush_priority::now);
  target.inbox.is_open = false;
  target.state.running().cancelled = false;
  held.unlock();
  target.state.destroy(last);
  held.lock();
  target.ended = true;
  overstaying_.erase(target.id);
  last.end->last_call = target.current;
  client_->link.out(held).add(*last.end);
}

void executor::time_destructor(const hosted_actor& target) {
  if (target.hurried)
    overstaying_[target.id] = steady_clock::now() + limits::hurried_destructor;
  else
    overstaying_.erase(target.id);
}

} // namespace troupe::worker
