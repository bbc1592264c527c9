/// Simulated time, and the processes that act in it. An operating system process simulates one seed
/// and then exits, so there is one world, and nothing in it is ever destroyed: what is killed just
/// never runs again.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "core/time.hpp"
#include "sim/dice.hpp"

namespace troupe::worker {
class client;
}

namespace sim {

using namespace std::chrono_literals;
using troupe::instant;
using action = std::function<void()>;

class process {
public:
  explicit process(std::string name) : name(std::move(name)) {}
  virtual ~process() = default;

  const std::string name;
  /// What the public API uses on its threads.
  std::shared_ptr<troupe::worker::client> client;

  bool alive() const { return alive_; }
  bool paused() const { return pauses_ > 0; }
  void kill();
  void pause(span length);

  /// Runs `deed` in this process: later still if it is paused then, and never if it is dead.
  void after(span delay, action deed);
  /// Like a timer of the kernel's, it makes up for no periods missed in a pause.
  void every(span period, const action& deed);
  /// Runs `deed` as this process, here and now.
  void as_itself(const action& deed);

protected:
  virtual void died() {}

private:
  void deliver(action deed);

  bool alive_ = true;
  int pauses_ = 0;
  std::vector<action> overdue_;
};

/// A CAF actor's queue, which keeps its order but may fall behind the others of its process.
class mailbox {
public:
  explicit mailbox(process& owner) : owner_(owner) {}
  void post(action deed);

private:
  process& owner_;
  instant last_{};
};

/// Calls back once a period, for as long as that is not zero.
class ticker {
public:
  ticker(process& owner, action fired) : owner_(owner), fired_(std::move(fired)) {}
  void set_period(span period);

private:
  void arm();

  process& owner_;
  action fired_;
  span period_{};
  std::uint64_t setting_ = 0;
};

/// Calls back by a deadline, and twice a second while there is one, as a waking clock needs.
class alarm_clock {
public:
  alarm_clock(process& owner, action fired) : owner_(owner), fired_(std::move(fired)) {}
  /// Both are by the caller's own clock. The end of time is no deadline.
  void set(instant now, instant deadline);

private:
  process& owner_;
  action fired_;
  instant due_ = instant::max();
};

struct outcome {
  /// Of every message and its time. Two runs of one seed have the same.
  std::uint64_t fingerprint = 0;
  std::uint64_t messages = 0;
  std::uint64_t faults = 0;
  span simulated{};
  /// A fault caused an error that the manual allows, so that some work may rightly be missing.
  bool excused = false;
};

namespace world {

void begin(std::uint64_t seed, bool tracing);
/// Returns after `end`.
void run();
void end();

instant now();
/// The same, as nanoseconds since 1970.
inline std::int64_t wall_clock() { return span(now().time_since_epoch() + 500'000h).count(); }
/// For timing. The program and the faults have dice of their own.
dice& luck();
/// How long one thread takes to wake for another.
span jitter();
/// For measuring: threads wake quickly, and no budget is shrunk to try its edge.
void make_calm();
bool calm();
/// In half of the seeds no call can be watched.
bool watches_calls();
/// Runs `deed` outside any process.
void after(span delay, action deed);
/// Null outside any.
process* current();
outcome& tally();

bool tracing();
void write_trace(const std::string& text);
template <class... Args> void trace(fmt::format_string<Args...> pattern, Args&&... args) {
  if (tracing())
    write_trace(fmt::format(pattern, std::forward<Args>(args)...));
}

/// Reports a broken guarantee, and exits.
[[noreturn]] void violation(const std::string& what);

} // namespace world

/// Makes something that is never destroyed.
template <class T, class... Args> T& make(Args&&... args) {
  return *new T(std::forward<Args>(args)...);
}

} // namespace sim
