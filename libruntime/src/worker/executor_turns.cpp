// Which thread runs which actor. Waking a thread costs more than a brief call, so an actor that
// another has called waits for that one's thread. A standby sees to it that none waits for long.
#include "worker/directory.hpp"
#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

constexpr std::chrono::microseconds between_looks{250};
constexpr std::chrono::milliseconds between_commits{10};
/// A thread that gets through this many calls between two looks would only be slowed by another.
constexpr std::uint64_t quick_calls = 32;

} // namespace

void executor::give_turn(client_lock& held, hosted_actor& target, bool may_wait) {
  if (target.mode == actor_mode::ready && !may_wait) {
    target.in_line.unlink();
    return wake_on_own_thread(held, target);
  }
  if (target.mode != actor_mode::idle)
    return;
  ++waking_;
  if (!may_wait || !target.state.has_brief_calls())
    return wake_on_own_thread(held, target);
  target.mode = actor_mode::ready;
  ready_.add(target, target.current == task_id{});
  need_standby(held);
}

std::shared_ptr<hosted_actor> executor::prepare_to_wake(hosted_actor& target) {
  target.mode = actor_mode::waking;
  if (!target.mailbox && !target.state.is_entity())
    target.mailbox = new_mailbox(target);
  return target.shared_from_this();
}

actor_mailbox executor::new_mailbox(hosted_actor& target) {
  return spawn_actor_([this, &target] { run_turn(target); });
}

void executor::send_turn(hosted_actor& target, take_turn wish) {
  target.mailbox ? target.mailbox(wish) : new_mailbox(target)(wish);
}

void executor::wake_on_own_thread(client_lock& held, hosted_actor& target) {
  held.later([this, woken = prepare_to_wake(target)] { send_turn(*woken, {}); });
}

void executor::wake_ready(client_lock& held, std::uint32_t most) {
  for (; most > 0 && !ready_.empty(); --most)
    wake_on_own_thread(held, ready_.pop());
}

void executor::run_turn(hosted_actor& target) {
  // These outlive the lock, as their destructors take it.
  const auto kept = target.shared_from_this();
  std::optional<turn> last;
  client_lock held(client_->link);
  --waking_;
  ++running_;
  const auto calls_before = calls_run_;
  const bool is_alone = run_calls(held, target, last) == calls_run_ - calls_before;
  --running_;
  flush(held);
  if (ready_.empty() || (!is_alone && has_a_quick_thread())) {
    for (auto* each : std::exchange(pacers_, {}))
      held.wake(*each);
    return;
  }
  const auto next = prepare_to_wake(ready_.pop());
  held.unlock();
  send_turn(*next, {.on_this_thread = true});
}

bool executor::run_callee(client_lock& held, context& parent, const entry& awaited) {
  auto* const callee = lookup(actors_, awaited.callee);
  // A supervisor may stop its child at any time, which could not leave its wait from under a
  // callee.
  if (callee == nullptr || callee->mode != actor_mode::ready || callee->retired ||
      !callee->inbox.is_next(awaited.id) || parent.hosted->is_supervised)
    return false;
  callee->in_line.unlink();
  --waking_;
  end_lock_wait(parent);
  parent.mark(blame_page::activity::blocked);
  parent.inline_child = awaited.id;
  {
    const auto kept = callee->shared_from_this();
    std::optional<turn> last;
    callee->state.running().inline_parent = &parent;
    run_calls(held, *callee, last, awaited.id);
    callee->state.running().inline_parent = nullptr;
    parent.inline_child = {};
    parent.mark(blame_page::activity::running);
    held.unlock();
  }
  enter_directory_of(&parent);
  held.lock();
  return true;
}

void executor::need_standby(client_lock& held) {
  standby_is_needed_ = true;
  if (!std::exchange(client_->link.commits_regularly, true))
    held.later([this] { threads_.run([this] { stand_by(); }); });
}

void executor::stand_by() {
  auto& link = client_->link;
  client_lock held(link);
  auto commit_due = steady_clock::now() + between_commits;
  while (!halted_ && !link.closed() &&
         (std::exchange(standby_is_needed_, false) || !ready_.empty())) {
    const auto calls_before = calls_run_;
    waiter nobody;
    link.sleep(held, nobody, steady_clock::now() + between_looks, false);
    const auto threads = std::max(serving(), 1U);
    const auto calls = calls_run_ - calls_before;
    // With a thread on every core, another helps only if those are stuck.
    const bool has_idle_core = threads < client_->about().cores;
    calls_are_quick_ = calls >= (has_idle_core ? quick_calls * threads : client_->about().cores);
    if (ready_.look() && !calls_are_quick_)
      wake_ready(held, threads);
    else if (auto* const starved = ready_.pop_starved())
      wake_on_own_thread(held, *starved);
    if (const auto now = steady_clock::now(); now >= commit_due) {
      commit_due = now + between_commits;
      link.flush(held, flush_priority::paced);
    }
  }
  link.commits_regularly = calls_are_quick_ = false;
  link.flush(held, flush_priority::paced);
}

} // namespace troupe::worker
