#include "sim/world.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include <unistd.h>

namespace sim {
namespace {

struct event {
  instant at;
  std::uint64_t order;
  action deed;

  bool operator<(const event& other) const {
    return std::tie(at, order) > std::tie(other.at, other.order);
  }
};

/// The product takes the zero instant for long ago.
constexpr instant dawn{24h};
/// A thousand times what a run usually takes.
constexpr std::uint64_t most_events = 5'000'000;

struct {
  instant now = dawn;
  dice luck{0};
  span slowest_wake{};
  bool calm = false;
  bool watches_calls = true;
  std::vector<event> events;
  std::uint64_t scheduled = 0;
  process* current = nullptr;
  bool tracing = false;
  bool ended = false;
  outcome tally;
} only;

} // namespace

void process::kill() {
  if (std::exchange(alive_, false))
    died();
}

void process::pause(span length) {
  ++pauses_;
  world::after(length, [this] {
    if (--pauses_ == 0)
      for (auto& each : std::exchange(overdue_, {}))
        deliver(std::move(each));
  });
}

void process::after(span delay, action deed) {
  world::after(delay, [this, deed = std::move(deed)]() mutable { deliver(std::move(deed)); });
}

void process::every(span period, const action& deed) {
  after(period, [this, period, deed] {
    every(period, deed);
    deed();
  });
}

void process::deliver(action deed) {
  if (!alive_)
    make<action>(std::move(deed)); // Destroying what it holds would run the dead process's code.
  else if (paused())
    overdue_.push_back(std::move(deed));
  else
    as_itself(deed);
}

void process::as_itself(const action& deed) {
  auto* const outer = std::exchange(only.current, this);
  deed();
  only.current = outer;
}

void mailbox::post(action deed) {
  last_ = std::max(last_, world::now() + world::jitter());
  owner_.after(last_ - world::now(), std::move(deed));
}

void ticker::set_period(span period) {
  if (std::exchange(period_, period) == period)
    return;
  ++setting_;
  if (period > 0s)
    arm();
}

void alarm_clock::set(instant now, instant deadline) {
  if (deadline == instant::max())
    return;
  const auto delay = std::clamp<span>(deadline - now, 1ms, 500ms);
  if (world::now() + delay >= due_)
    return;
  owner_.after(delay, [this, due = due_ = world::now() + delay] {
    if (due != due_)
      return;
    due_ = instant::max();
    fired_();
  });
}

void ticker::arm() {
  owner_.after(period_, [this, setting = setting_] {
    if (setting != setting_)
      return;
    arm();
    fired_();
  });
}

void world::begin(std::uint64_t seed, bool tracing) {
  only.luck = dice(seed);
  only.slowest_wake = only.luck.pick<span>({20us, 300us, 5ms});
  only.watches_calls = only.luck.percent(50);
  only.tracing = tracing;
}

void world::make_calm() {
  only.calm = true;
  only.slowest_wake = 20us;
}

void world::run() {
  while (!only.ended) {
    if (only.events.empty() || (only.scheduled > most_events && !only.calm))
      violation(only.events.empty() ? "everything has stopped" : "the cluster is busy without end");
    std::pop_heap(only.events.begin(), only.events.end());
    const auto next = std::move(only.events.back());
    only.events.pop_back();
    only.now = next.at;
    next.deed();
  }
  only.tally.simulated = only.now - dawn;
}

void world::end() { only.ended = true; }
instant world::now() { return only.now; }
dice& world::luck() { return only.luck; }
span world::jitter() { return only.luck.spread(1us, only.slowest_wake); }
bool world::watches_calls() { return only.watches_calls; }
bool world::calm() { return only.calm; }
process* world::current() { return only.current; }
outcome& world::tally() { return only.tally; }
bool world::tracing() { return only.tracing; }

void world::after(span delay, action deed) {
  only.events.push_back({only.now + delay, ++only.scheduled, std::move(deed)});
  std::push_heap(only.events.begin(), only.events.end());
}

void world::write_trace(const std::string& text) {
  fmt::print("{:11.6f} {:<7} {}\n", troupe::duration(only.now - dawn).count(),
             only.current != nullptr ? only.current->name : "", text);
  std::fflush(stdout);
}

void world::violation(const std::string& what) {
  trace("VIOLATION");
  fmt::print(stderr, "{}\n", what);
  ::_exit(1);
}

} // namespace sim
