#pragma once

#include <chrono>
#include <csignal>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>

#include "core/spin.hpp"

namespace troupe {

/// Blocks all but the fatal signals while it lives. Threads started meanwhile inherit that, so
/// that a program's own handlers and `sigwait` never lose a signal to one of Troupe's threads.
class signals_blocked {
public:
  signals_blocked();
  signals_blocked(const signals_blocked&) = delete;
  signals_blocked& operator=(const signals_blocked&) = delete;
  ~signals_blocked();

private:
  sigset_t before_{};
};

/// Set while the thread runs an event loop, whose heartbeats must wait for no disk or terminal.
inline thread_local bool must_not_block = false;

/// Runs jobs that may block for as long as they like. Up to `most_threads`, no job waits for a slow
/// one for more than a few milliseconds, yet a flood of quick ones is left to a few threads.
class thread_pool {
public:
  struct settings {
    std::size_t most_threads = std::numeric_limits<std::size_t>::max();
    std::size_t stack_bytes = std::size_t{1} << 20U;
    /// Runs first on each new thread, which starts with signals blocked.
    std::function<void()> prepare{};
    /// If the system refuses a thread, the jobs wait, and the pool keeps asking. This hears the
    /// `errno` each time, and for how long no job has started.
    std::function<void(int, std::chrono::nanoseconds)> refused{};
    /// Whether jobs are slow only because they queue for the same lock. More threads would make
    /// them slower still, so while this holds, only ten are added a second.
    std::function<bool()> jammed{};
    /// How an idle thread passes the moment before it sleeps.
    poller poll{};
  };

  /// Both throw `shortage`.
  thread_pool();
  explicit thread_pool(settings chosen);
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  ~thread_pool() { stop(); }

  /// Thread-safe. `job` must not throw.
  void run(std::function<void()> job);

  /// Waits for the jobs that have started and for their threads, and drops all others, later ones
  /// too.
  void stop();

  /// How much of its stack the calling thread has used, if it is a pool's.
  static std::size_t stack_used();

private:
  struct state;
  std::shared_ptr<state> state_;
};

} // namespace troupe
