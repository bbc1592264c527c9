#include <sys/timerfd.h>
#include <unistd.h>

#include "net/network.hpp"

namespace troupe::net {

timer::timer(network& owner, std::function<void()> fired) {
  auto clock =
      checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "cannot make a timer");
  const int number = clock.get();
  watch_ = owner.watch_readable(std::move(clock), [number, fired = std::move(fired)] {
    // Periods missed while the process was stopped count as one.
    if (std::uint64_t periods = 0; ::read(number, &periods, sizeof periods) > 0)
      fired();
  });
}

void timer::set_period(std::chrono::milliseconds period) {
  if (std::exchange(period_, period) == period)
    return;
  const timespec length{period.count() / 1000, period.count() % 1000 * 1'000'000};
  const itimerspec setting{length, length};
  ::timerfd_settime(watch_->source(), 0, &setting, nullptr);
}

} // namespace troupe::net
