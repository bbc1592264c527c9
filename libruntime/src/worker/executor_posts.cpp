// Results that pass from one worker to another in slots, ahead of any word to the node.
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/affinity.hpp"
#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

/// A dependant's lines must not pass them.
bool has_unread_output() {
  const auto has_bytes = [](int pipe) {
    int count = 0;
    return ::ioctl(pipe, FIONREAD, &count) != 0 || count > 0;
  };
  return is_worker_process && (has_bytes(STDOUT_FILENO) || has_bytes(STDERR_FILENO));
}

/// The kernel would leave two threads that take turns on one core for milliseconds, though another
/// were idle.
void make_way_for(int makers_core) {
  constexpr std::chrono::microseconds between_moves{250};
  thread_local instant last_move;
  if (makers_core != ::sched_getcpu() || steady_clock::now() - last_move < between_moves)
    return;
  leave_core(makers_core);
  last_move = steady_clock::now();
}

} // namespace

void executor::await_post(client_lock& held) {
  constexpr std::chrono::microseconds between_looks{50};
  // Longer than another process is likely to keep the maker from its core.
  constexpr std::chrono::milliseconds patience{10};
  const auto waits = [this] { return running() <= 1 && awaits_post() && !client_->link.closed(); };
  if (!waits())
    return;
  flush_soon(held);
  for (auto left = client_->about().yields_before_sleep; left > 0; --left) {
    held.unlock();
    ::sched_yield();
    held.lock();
    if (waits())
      continue;
    const int makers_core = tasks_.posters_core();
    held.unlock();
    make_way_for(makers_core);
    held.lock();
    break;
  }
  for (const auto deadline = steady_clock::now() + patience; waits();) {
    const auto now = steady_clock::now();
    if (now >= deadline)
      return client_->link.send(held, returned{tasks_.give_back_early(), false},
                                flush_priority::now);
    waiter nobody;
    client_->link.sleep(held, nobody, now + between_looks, false);
  }
}

void executor::report_posts_read(client_lock& held, const run_task& early) {
  for (std::size_t i = 0; i < early.inputs.size(); ++i)
    if (early.loan->inputs[i] && !is_stored(early.inputs[i]))
      client_->link.out(held).add(posted{early.spec.inputs[i]});
}

bool executor::post(client_lock& held, const work& ended, const outcome& made) {
  if (!ended.order.loan || !ended.order.loan->slot || ended.cancelled_at)
    return false;
  auto& slot = slot_at(*ended.order.loan->slot);
  // The node may take a post ahead of this worker's records, so it must rest on none of them.
  // A ref that it has read may have its value only here.
  const bool stands_alone = !halted_ && made.awaits == nullptr &&
                            client_->dealings(held) == ended.dealings_before &&
                            store::result_slot::fits(*made.result.contents) && !has_unread_output();
  stands_alone ? slot.post(*made.result.contents, made.took) : slot.withhold();
  return stands_alone;
}

} // namespace troupe::worker
