#include "worker/lock_waits.hpp"

#include <ctime>
#include <fstream>

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

namespace troupe::worker {

namespace {

struct futex_wait {
  std::uintptr_t address = 0;
  std::uintptr_t operation = 0;
};

/// Zeros unless it is in such a wait, with no timeout.
futex_wait wait_of(int thread) {
  long call = 0;
  futex_wait found;
  std::uintptr_t expected = 0;
  std::uintptr_t timeout = 0;
  std::ifstream file(fmt::format("/proc/self/task/{}/syscall", thread));
  file >> call >> std::hex >> found.address >> found.operation >> expected >> timeout;
  return file && call == SYS_futex && timeout == 0 ? found : futex_wait{};
}

} // namespace

std::uintptr_t lock_awaited_by(int thread) {
  const auto [address, operation] = wait_of(thread);
  // Troupe's own waits and a thread's join use other operations.
  const bool is_lock = operation == FUTEX_WAIT || operation == FUTEX_WAIT_PRIVATE ||
                       operation == (FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME);
  return is_lock ? address : 0;
}

bool awaits_another_thread(int thread) { return wait_of(thread).address != 0; }

bool idleness_meter::was_idle() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  const auto used = std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  const auto now = steady_clock::now();
  const bool is_idle = 10 * (used - used_) < now - when_;
  used_ = used;
  when_ = now;
  return is_idle;
}

} // namespace troupe::worker
