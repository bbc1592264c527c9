#include <fmt/core.h>

#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

void executor::accept_call(run_task&& call) {
  const auto& spec = call.spec;
  if (spec.kind == task_kind::construct) {
    const auto made = actors_[spec.id] = std::make_shared<hosted_actor>();
    made->id = spec.id;
    made->running.children = id_source(spec.id);
    made->running.is_actor = true;
    // The two keep each other alive until the actor ends, and `mailbox` is cleared.
    made->mailbox = spawn_actor_([this, made](call_batch& calls) { run_calls(*made, calls); });
  }
  const auto target = actors_.find(spec.kind == task_kind::construct ? spec.id : spec.actor);
  if (target == actors_.end())
    return; // The home fails it, on hearing that the actor has ended.
  if (target->second->arriving.empty())
    addressed_.push_back(target->second);
  target->second->arriving.push_back(std::move(call));
  ++queued_calls_;
}

void executor::on(session&, retire_actor&& record) {
  accept_call({.spec = {.kind = task_kind::stop, .actor = record.id},
               .inputs = {},
               .attempt = 0,
               .alone = false});
}

void executor::end_batch(session& held) {
  for (const auto& target : addressed_)
    held.later([mailbox = target->mailbox, calls = std::exchange(target->arriving, {})]() mutable {
      mailbox(std::move(calls));
    });
  addressed_.clear();
}

void executor::abort_call(session& held, const abort_task& order) {
  auto* target = lookup(actors_, order.actor);
  if (target == nullptr)
    return;
  // If it has finished, the home has its result by the time that this answer arrives.
  const bool before_start = target->current != order.id;
  if (before_start)
    target->cancelled.insert(order.id);
  client_->send(held, call_aborted{order.id, before_start}, haste::now);
}

void executor::run_calls(hosted_actor& target, call_batch& calls) {
  outcome made; // Both outlive the session, as their ends take its lock.
  actor_mailbox closed;
  session held(*client_);
  ++running_;
  for (const auto& call : calls) {
    --queued_calls_;
    if (target.ended || (!target.cancelled.empty() && target.cancelled.erase(call.spec.id) > 0))
      continue;
    target.current = call.spec.id;
    held.unlock();
    const auto end = run_call(target, call, made);
    held.lock();
    if (const auto& result = made.result; result.contents)
      client_->out(held).add_fields<done>(call.spec.id, result.contents, result.block);
    if (end) {
      target.ended = true;
      closed = std::exchange(target.mailbox, nullptr);
      actors_.erase(target.id);
      client_->out(held).add(actor_ended{target.id, *end, false});
    }
    client_->flush(held, haste::paced);
  }
  --running_;
  flush(held);
}

std::optional<failure> executor::run_call(hosted_actor& target, const run_task& call,
                                          outcome& made) {
  made = call.spec.kind == task_kind::stop ? outcome{}
                                           : invoke(*client_, call, target.running, target.state);
  const auto& node = client_->about().node;
  const auto ended = [&](std::string text) {
    return failure{.kind = failure_kind::actor_died, .text = std::move(text), .node = node};
  };
  if (call.spec.kind == task_kind::construct) {
    if (is_failure(made.result.contents)) {
      auto cause = failure_in(*std::exchange(made.result.contents, nullptr));
      if (cause.kind != failure_kind::task_failed)
        return cause;
      return ended(fmt::format("died: its constructor threw {} on node {}: {}",
                               cause.exception_type, node, cause.text));
    }
    target.destroy = find_function(call.spec.function)->destroy;
  }
  if (call.spec.kind != task_kind::stop && !target.running.exit_requested)
    return std::nullopt;
  current_context = &target.running;
  target.destroy(std::exchange(target.state, nullptr));
  current_context = nullptr;
  std::fflush(stdout);
  return ended(call.spec.kind == task_kind::stop ? "has been stopped"
                                                 : "has exited, by exit_actor()");
}

} // namespace troupe::worker
