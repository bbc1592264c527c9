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

void executor::accept_call(run_task&& call) {
  const auto& spec = call.spec;
  if (spec.kind == task_kind::construct) {
    const auto made = actors_[spec.id] = make_pooled<hosted_actor>(*client_, call);
    if (auto* slot = made->state.running().slot = take_slot())
      slot->actor = spec.id;
    // The two keep each other alive until the actor ends, and `mailbox` is cleared.
    made->mailbox = spawn_actor_([this, made](call_batch& calls) { run_calls(*made, calls); });
  }
  const auto target = actors_.find(spec.kind == task_kind::construct ? spec.id : spec.actor);
  if (target == actors_.end())
    return; // The tracker deals with it, on hearing that the actor has ended.
  if (auto& arriving = target->second->arriving; arriving.empty()) {
    arriving.reserve(target->second->last_batch + target->second->last_batch / 8);
    addressed_.push_back(target->second);
  }
  target->second->arriving.push_back(std::move(call));
  ++queued_calls_;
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
  for (const auto& target : addressed_) {
    target->last_batch = static_cast<std::uint32_t>(target->arriving.size());
    held.later([mailbox = target->mailbox, calls = std::exchange(target->arriving, {})]() mutable {
      mailbox(std::move(calls));
    });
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

void executor::run_calls(hosted_actor& target, call_batch& calls) {
  turn last; // Both outlive the lock, as their destructors take it.
  actor_mailbox closed;
  auto* const slot = target.state.running().slot;
  client_lock held(client_->link);
  ++running_;
  for (const auto& call : calls) {
    --queued_calls_;
    const auto id = call.spec.id;
    if (target.ended || halted_ ||
        (target.retired && (id != task_id{} || call.spec.kind != task_kind::stop)) ||
        (!target.cancelled.empty() && target.cancelled.erase(id) > 0))
      continue;
    if (id != task_id{})
      target.current = id;
    target.busy = true;
    if (slot != nullptr && id != task_id{})
      *slot = {id, blame_page::activity::running, target.id};
    held.unlock();
    last = {};
    last = target.state.run(call, &call == &calls.back());
    held.lock();
    target.busy = false;
    if (target.retired)
      time_destructor(target);
    report(held, target, call, last);
    if (last.end) {
      destroy(held, target, last);
      closed = std::exchange(target.mailbox, nullptr);
      free_slot(slot);
      actors_.erase(target.id);
    } else if (slot != nullptr) {
      slot->doing = blame_page::activity::none;
    }
    client_->link.flush(held, flush_priority::paced);
  }
  --running_;
  flush(held);
}

void executor::report(client_lock& held, hosted_actor& target, const run_task& call,
                      const turn& done) {
  auto& out = client_->link.out(held);
  const auto& result = done.made.result;
  if (done.must_save)
    out.add(save_follows{target.id});
  if (result.contents && target.state.running().confined)
    out.add(reproduced{call.spec.id, result.contents, result.block});
  else if (result.contents)
    out.add_fields<protocol::done>(call.spec.id, result.contents, result.block, done.made.digest,
                                   done.made.took);
  if (done.saved)
    out.add(*done.saved);
  if (call.spec.kind == task_kind::resume)
    out.add(replayed{target.id});
}

void executor::destroy(client_lock& held, hosted_actor& target, turn& last) {
  // Ahead of whatever the destructor sends, so that a crash in it cannot lead to a second one.
  if (last.end->how == ending::exited)
    client_->link.send(held, exiting{target.id}, flush_priority::now);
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
