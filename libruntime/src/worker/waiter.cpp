#include "worker/waiter.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace troupe::worker {

void waiter::wake(void* address) { ::syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, 1); }

void waiter::sleep_until(instant deadline, const poller& poll) {
  thread_local adaptive_spin spin;
  if (deadline - steady_clock::now() > adaptive_spin::longest &&
      spin.until([this] { return marked(); }, poll))
    return;
  constexpr std::int64_t billion = 1'000'000'000;
  const auto at = std::chrono::nanoseconds(deadline.time_since_epoch()).count();
  const timespec limit{at / billion, at % billion};
  ::syscall(SYS_futex, &marked_, FUTEX_WAIT_BITSET_PRIVATE, 0,
            deadline == instant::max() ? nullptr : &limit, nullptr, FUTEX_BITSET_MATCH_ANY);
}

} // namespace troupe::worker
