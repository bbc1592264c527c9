// Calls and spawns that an actor starts in its own worker, with no word from the tracker.
#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

/// Whether the tracker has nothing to decide about such an actor, but for its node.
bool is_ordinary(const task_settings& options) {
  return options.name.empty() && options.node.empty() && options.needs == resources{} &&
         !options.isolated && !options.plan.durable && options.plan.supervisor == actor_id{} &&
         options.slot.allocation == object_id{};
}

} // namespace

void executor::pace(client_lock& held, const task_spec& work) {
  constexpr std::uint32_t most_detours = 16;
  constexpr std::uint32_t calls_in_a_burst = 256;
  constexpr std::chrono::milliseconds longest_pause{1};
  auto& caller = *current_context->hosted;
  // A caller that never pauses always has a call on its way from the tracker.
  if (caller.detours >= most_detours) {
    caller.detours = 0;
    client_->link.ask(held, q::echo{});
  }
  if (work.kind != task_kind::call || ++caller.calls_made % calls_in_a_burst != 0)
    return;
  wake_ready(held, 1);
  // Callees that keep up have their calls absorbed.
  if (commits_.unsent() < calls_in_a_burst / 2 || waking_ + running_ <= 1)
    return;
  waiter caught_up;
  pacers_.push_back(&caught_up);
  client_->link.sleep(held, caught_up, steady_clock::now() + longest_pause, true);
  std::erase(pacers_, &caught_up);
}

hosted_actor* executor::direct_callee(hosted_actor& caller, const task_spec& call, bool eligible) {
  const auto& running = caller.state.running();
  auto* const callee = lookup(actors_, call.actor);
  if (eligible && call.kind == task_kind::call && callee != nullptr && callee->inbox.is_open &&
      !callee->retired) {
    if (caller.routes.is_clear(call.actor, callee->serial, callee->is_first_incarnation))
      return callee;
    ++caller.detours;
  }
  const bool is_new_step = running.journaled && call.step > running.recorded;
  caller.routes.note_sent(call.actor, is_new_step ? call.id : task_id{}, 2 * actors_.size() + 8);
  return nullptr;
}

bool executor::start_here(client_lock& held, task_spec& work, const std::vector<entry*>& inputs,
                          bool eligible) {
  auto& caller = *current_context->hosted;
  eligible = eligible && work.step != 0 && !caller.retired;
  const auto order = [&](delivery came) {
    return run_task{std::move(work), values_of(inputs), 0, false, nullptr, came};
  };
  hosted_actor* target = nullptr;
  if (work.kind == task_kind::construct) {
    if (!eligible || !spawns_here_ || caller.attempt > 0 ||
        actors_.size() >= blame_page::most_actors || !is_ordinary(settings_of(work)))
      return false;
    target = &host(order(delivery::opening));
  } else if (is_call(work.kind) && !work.terms) {
    if ((target = direct_callee(caller, work, eligible)) == nullptr)
      return false;
    target->inbox.add(order(delivery::direct));
  } else {
    return false;
  }
  ++queued_calls_;
  target->inbox.back().ends_batch = true;
  give_turn(held, *target, true);
  need_standby(held);
  commits_.add(held, target->inbox.back(), caller);
  return true;
}

void executor::abandon(client_lock& held, actor_id id) {
  auto& target = *actors_.at(id);
  // A destructor that does anything must not run twice, and so waits for the tracker's order.
  if (!target.state.ends_unseen())
    return flush_soon(held);
  target.abandoned = true;
  if (target.mode != actor_mode::idle || !target.birth || !target.birth->is_unsent())
    return;
  free_slot(target.state.running().slot);
  held.later([last = target.shared_from_this()] { last->state.discard(); });
  actors_.erase(id);
  commits_.forget(held, target);
}

} // namespace troupe::worker
