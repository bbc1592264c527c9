/// Finds out whether a call has touched the world outside its actor, as one that has not can be
/// replayed. watch.cpp holds all that this asks of the system, but for the starts of threads.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "protocol/records.hpp"

namespace troupe::worker {

/// Makes the calling thread ready to be watched. False if the system or the user does not allow it.
bool prepare_to_watch();

/// Call in a worker's process, once its static initialisers have run.
void allow_watching();

/// What some code has been seen to do that may show in any later call, with no sign of that call's
/// own. Null for nothing.
using shared_habit = std::atomic<const char*>;

/// That of the static initialisers, which counts for every actor of this process.
shared_habit& habit_of_process();

/// The calling thread does that, which counts if it is being watched.
void note_habit(const char* what);

/// The cause of a call whose first system call is no write to a file that was open already.
inline constexpr char makes_a_system_call[] = "makes a system call, as for a file or a socket";

/// Whether a system call of this thread is to be trapped. The kernel reads it.
inline thread_local volatile char traps_system_calls = 0;

/// What one call has done. Each text continues a sentence about the method. Signal handlers and
/// allocators reach `touch` and `read_clock`, which therefore take no lock and no heap.
class call_watch {
public:
  /// For a first run. With a `cause`, only the clock and habits are watched.
  call_watch(shared_habit& habit, const char* cause) : habit_(habit), cause_(cause) {}
  /// For a replay, which is given the first run's readings.
  call_watch(shared_habit& habit, const std::vector<protocol::clock_reading>& earlier)
      : habit_(habit), count_(std::min(earlier.size(), most_readings)), replays_(true) {
    std::copy_n(earlier.begin(), count_, readings_.begin());
  }

  /// The stored objects that it has put and read, and the size of the latter.
  std::vector<object_id> puts;
  std::vector<object_id> reads;
  std::uint64_t bytes_read = 0;

  /// The first thing that it did outside, or null.
  const char* cause() const { return cause_; }
  std::span<const protocol::clock_reading> readings() const { return {readings_.data(), count_}; }
  bool is_undecided() const { return cause_ == nullptr && !replays_; }

  void touch(const char* what) {
    traps_system_calls = 0;
    cause_ = cause_ != nullptr ? cause_ : what;
  }

  void form_habit(const char* what) {
    habit_ = what;
    touch(what);
  }

  /// Notes the time, or in a replay changes it to what was noted. `site` is not zero.
  void read_clock(std::uint32_t site, std::int64_t& seconds, std::int64_t& fraction) {
    if (!replays_ && count_ == most_readings)
      return touch("reads the clock over 64 times");
    if (!replays_)
      return void(readings_[count_++] = {site, seconds, fraction});
    for (auto& each : std::span(readings_.data(), count_)) {
      if (each.site == site) {
        each.site = 0;
        return void(std::tie(seconds, fraction) = std::tie(each.seconds, each.fraction));
      }
    }
  }

private:
  static constexpr std::size_t most_readings = 64;

  shared_habit& habit_;
  const char* cause_ = nullptr;
  std::size_t count_ = 0;
  bool replays_ = false;
  std::array<protocol::clock_reading, most_readings> readings_; // Not cleared, as this is hot.
};

/// Null unless the thread is in a watched call's own code.
inline thread_local call_watch* active_watch = nullptr;

/// While it lives, what the thread does is reported to that watch, or with null to none.
class watching {
public:
  explicit watching(call_watch* watch) : before_(active_watch) { enter(watch); }
  watching(const watching&) = delete;
  watching& operator=(const watching&) = delete;
  ~watching() { enter(before_); }

private:
  static void enter(call_watch* watch) {
    // A signal's return is a system call, and may come between any two of these.
    traps_system_calls = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    active_watch = watch;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    traps_system_calls = watch != nullptr && watch->is_undecided() ? 1 : 0;
  }

  call_watch* before_;
};

/// Troupe's own work for a call counts as nothing.
struct unwatched : watching {
  unwatched() : watching(nullptr) {}
};

} // namespace troupe::worker
