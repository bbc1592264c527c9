#include <set>

#include <sys/timerfd.h>
#include <unistd.h>

#include "net/network.hpp"

namespace troupe::net {

/// A network's timers, which share one descriptor, so that no later one depends on the system.
class timer_queue : public std::enable_shared_from_this<timer_queue> {
public:
  explicit timer_queue(network& owner)
      : watch_(owner.watch_readable(
            checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                    "cannot make a timer"),
            [this] { fire(); })) {}

  void add(timer& each, instant due) {
    running_.emplace(each.due_ = due, &each);
    if (due < armed_for_)
      arm(due);
  }
  void remove(timer& each) { running_.erase({each.due_, &each}); }

private:
  void arm(instant due) {
    constexpr std::int64_t giga = 1'000'000'000;
    const auto count = due == instant::max() ? 0 : due.time_since_epoch().count();
    const itimerspec setting{{}, {count / giga, count % giga}};
    ::timerfd_settime(watch_->source(), TFD_TIMER_ABSTIME, &setting, nullptr);
    armed_for_ = due;
  }

  /// A callback may destroy any timer, its own too.
  void fire() {
    const auto alive = shared_from_this();
    for (const auto now = steady_clock::now();
         !running_.empty() && running_.begin()->first <= now;) {
      auto& first = *running_.begin()->second;
      remove(first);
      // Periods missed while the process was stopped count as one.
      add(first, first.due_ + ((now - first.due_) / first.period_ + 1) * first.period_);
      const auto callback = first.fired_;
      callback();
    }
    arm(running_.empty() ? instant::max() : running_.begin()->first);
  }

  std::unique_ptr<watch> watch_;
  std::set<std::pair<instant, timer*>> running_;
  instant armed_for_ = instant::max();
};

timer::timer(network& owner, std::function<void()> fired)
    : queue_(owner.timers_.lock()), fired_(std::move(fired)) {
  if (!queue_)
    owner.timers_ = queue_ = std::make_shared<timer_queue>(owner);
}

void timer::set_period(std::chrono::milliseconds period) {
  if (std::exchange(period_, period) == period)
    return;
  queue_->remove(*this);
  if (period.count() > 0)
    queue_->add(*this, steady_clock::now() + period);
}

} // namespace troupe::net
