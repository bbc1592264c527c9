#include "worker/commit_builder.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

/// A commit arrives as one message.
constexpr std::size_t heaviest_commit = 4 * limits::mib;
constexpr std::size_t spans_in_a_commit = 64;

std::size_t weight_of(const local_call& call) {
  return sizeof(task_spec) + call.order.spec.arguments.size();
}

/// Whether a journal can have it, and nobody needs to hear of it.
bool is_plain(const value& result) {
  return result.kind == value_kind::carried && result.contains.empty() &&
         result.bytes.size() <= limits::kib;
}

findings_ptr never_replayed() { return make_pooled<findings>(findings{.unrepeatable = true}); }

} // namespace

void commit_builder::add(client_lock& held, local_call& call, hosted_actor& maker) {
  const auto& spec = call.order.spec;
  auto& refs = client_.refs(held);
  auto& caller = maker.changes;
  client_.link.out(held).keep_whole();
  // Until the tracker pins them.
  for_each_held(spec, [&](object_id id) { ++refs.at(id).count; });
  if (auto* const result = refs.find(spec.id)) {
    result->stage = submit_stage::unsent;
    result->callee = spec.actor;
  } else {
    call.payer = maker.state.running().submitted;
  }
  call.caller = &caller;
  caller.children.push_back(call);
  caller.last_step = call.order.spec.step;
  if (!caller.in_commit.is_linked())
    actors_.push_back(caller);
  calls_.push_back(call);
  ++unsent_count_;
  add_weight(held, weight_of(call));
}

void commit_builder::add_weight(client_lock& held, std::size_t bytes) {
  if ((weight_ += bytes) < heaviest_commit)
    return;
  complete(held);
  client_.link.flush(held, flush_priority::paced);
}

bool commit_builder::is_covered(const actor_changes& actor, const local_call& call,
                                const turn& done) {
  const auto& result = done.made.result.contents;
  // A stored object is made again by a replay, and a call that has waited long may be rolled back.
  return done.saved && done.saved->state && !is_stored(done.saved->state) && result &&
         !is_stored(result) && !done.end && !done.must_save && !call.order.again &&
         !actor.has_sent_step && !done.has_been_long();
}

bool commit_builder::report(client_lock& held, hosted_actor& actor, local_call& call, turn& done) {
  auto& changes = actor.changes;
  auto& running = actor.state.running();
  const auto& spec = call.order.spec;
  const auto& result = done.made.result;
  // They count with the checkpoint that follows.
  if (running.holds_steps &&
      client_.end_steps(held, running, !running.muted && (result.contents || !done.end)) &&
      result.contents)
    done.must_save = done.must_save || (done.saved && spec.kind == task_kind::call);
  const bool covered = !actor.is_deterministic && is_covered(changes, call, done);
  const bool absorbed = covered && call.is_unsent() && is_plain(*result.contents);
  if (!covered || (call.is_unsent() && !absorbed))
    send_changes(held, changes);
  if (!absorbed && result.contents)
    client_.make_known(held, result.contents->contains);
  const bool has_ref = !call.payer;
  // The log lacks a call or a step that this state rests on.
  const bool has_gap =
      absorbed || changes.last_step != 0 || (changes.state && changes.state->last_step);
  auto& out = client_.link.out(held);
  out.keep_whole();
  if (done.must_save)
    out.add(save_follows{actor.id});
  if (result.contents && running.confined)
    out.add(reproduced{spec.id, result.contents, result.block});
  else if (result.contents && !absorbed)
    out.add_fields<protocol::done>(spec.id, result.contents, result.block, done.made.digest,
                                   done.made.took, has_gap ? never_replayed() : done.found);
  for (; !changes.children.empty(); changes.children.pop_front()) {
    changes.children.front().caller = nullptr;
    changes.children.front().order.spec.step = 0;
  }
  changes.steps.clear();
  changes.last_step = 0;
  changes.has_sent_step = false;
  std::size_t weight = 0;
  if (done.saved && done.saved->state) {
    weight = changes.state ? 0 : sizeof(checkpointed) + done.saved->state->bytes.size();
    if (has_gap)
      done.saved->last_step = running.children.step();
    keep_state(changes, done);
  } else if (done.saved) {
    out.add(*done.saved);
  }
  if (absorbed && spec.kind == task_kind::construct) {
    call.took = done.made.took;
  } else if (absorbed) {
    weight += call.caller != nullptr ? sizeof(absorbed_step) + result.contents->bytes.size() : 0;
    auto* const ref = has_ref ? client_.refs(held).find(spec.id) : nullptr;
    if (ref != nullptr)
      ref->stage = submit_stage::only_here;
    const auto digest = absorb(call, result.contents, done.made.took);
    if (ref != nullptr)
      ref->digest = digest;
  }
  if (result.contents && has_ref && (absorbed || call.order.came == delivery::direct))
    client_.settle(held, spec.id, result.contents);
  if (absorbed && spec.kind != task_kind::construct)
    unpin(held, spec);
  if (done.notice)
    out.add(*done.notice);
  if (done.end || spec.kind == task_kind::resume)
    complete(held);
  if (spec.kind == task_kind::resume)
    out.add(replayed{actor.id});
  add_weight(held, weight);
  return absorbed;
}

void commit_builder::keep_state(actor_changes& actor, turn& done) {
  std::swap(actor.state, done.saved);
  std::swap(actor.refs, done.saved_refs);
  if (!actor.in_commit.is_linked())
    actors_.push_back(actor);
}

std::uint64_t commit_builder::absorb(local_call& call, const value_ptr& result,
                                     const timing& took) {
  const auto& spec = call.order.spec;
  const auto digest = call.caller != nullptr ? digest_of(spec) : 0;
  if (call.caller != nullptr)
    call.caller->steps.push_back({spec.step, digest, result});
  call.in_caller.unlink();
  call.in_commit.unlink();
  --unsent_count_;
  weight_ -= weight_of(call);
  count(spec, took);
  return digest;
}

void commit_builder::unpin(client_lock& held, const task_spec& absorbed) {
  auto& refs = client_.refs(held);
  for_each_held(absorbed, [&](object_id id) { refs.drop_count(held, refs.at(id)); });
}

void commit_builder::count(const task_spec& spec, const timing& took) {
  if (history_.spans.size() < spans_in_a_commit)
    return history_.spans.push_back({spec.id, spec.kind, spec.function, spec.actor, took});
  auto tally = std::ranges::find(history_.others, spec.function, &call_tally::function);
  if (tally == history_.others.end())
    tally = history_.others.insert(tally, {spec.function, spec.kind});
  ++tally->count;
  tally->busy_ns += took.length_ns;
}

void commit_builder::forget(client_lock& held, hosted_actor& actor) {
  actor.changes.in_commit.unlink();
  absorb(*actor.birth, carried_value(), actor.birth->took.value());
  unpin(held, actor.birth->order.spec);
}

void commit_builder::precede_step(client_lock& held, context& actor) {
  actor.hosted->changes.has_sent_step = true;
  send_changes(held, actor.hosted->changes);
}

void commit_builder::send_changes(client_lock& held, actor_changes& actor) {
  if (!calls_.empty())
    return complete(held);
  send_state(held, actor);
  send_steps(held, actor);
}

void commit_builder::complete(client_lock& held) {
  std::vector<object_id> pinned;
  while (!calls_.empty()) {
    auto& call = calls_.front();
    calls_.pop_front();
    send_call(held, call);
    for_each_held(call.order.spec, [&](object_id id) { pinned.push_back(id); });
  }
  for (; !actors_.empty(); actors_.pop_front()) {
    send_state(held, actors_.front());
    send_steps(held, actors_.front());
  }
  auto& out = client_.link.out(held);
  if (!history_.spans.empty())
    out.add(std::exchange(history_, {}));
  out.may_cut();
  unsent_count_ = weight_ = 0;
  auto& refs = client_.refs(held);
  for (const auto id : pinned)
    refs.drop_count(held, refs.at(id));
}

void commit_builder::send_call(client_lock& held, local_call& call) {
  const auto& spec = call.order.spec;
  if (auto* const caller = std::exchange(call.caller, nullptr)) {
    send_state(held, *caller);
    call.in_caller.unlink();
  }
  client_.make_known(held, spec.inputs);
  client_.make_known(held, spec.contains);
  if (call.payer) {
    // Its backlog has the only count.
    const auto weight = backlog::bytes_for_each + spec.arguments.size();
    --client_.expect(held, spec, weight, std::exchange(call.payer, nullptr)).count;
  }
  auto& out = client_.link.out(held);
  if (spec.kind == task_kind::call)
    out.add_fields<direct_call>(spec, call.behind);
  else
    out.add_fields<submit>(spec, route::local);
  if (call.took)
    out.add(done{spec.id, carried_value(), 0, 0, *call.took, never_replayed()});
  if (auto* const ref = client_.refs(held).find(spec.id))
    ref->stage = submit_stage::none;
  else
    out.add(release{spec.id});
}

void commit_builder::send_state(client_lock& held, actor_changes& actor) {
  if (!actor.state)
    return;
  if (!is_stored(actor.state->state))
    client_.make_known(held, actor.state->state->contains);
  client_.link.out(held).add(*actor.state);
  actor.state.reset();
  if (actor.refs)
    held.later([released = std::move(actor.refs)] {});
}

void commit_builder::send_steps(client_lock& held, actor_changes& actor) {
  const auto last = std::exchange(actor.last_step, 0);
  if (!actor.steps.empty())
    client_.link.out(held).add(absorbed_steps{actor.id, last, std::exchange(actor.steps, {})});
}

} // namespace troupe::worker
