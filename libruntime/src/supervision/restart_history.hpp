#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "core/time.hpp"
#include "protocol/supervision.hpp"

namespace troupe::supervision {

/// One child's exits since it last did well: since it finished a call, or stayed up for a while.
class restart_history {
public:
  void started(instant now) { up_since_ = now; }

  /// Clears the history if the child has done well. Call it with each exit, before `count`.
  void forgive(const protocol::child_exited& exit, instant now, std::chrono::nanoseconds a_while) {
    if (exit.progressed || (up_since_ && now - *up_since_ > a_while))
      *this = {};
    up_since_.reset();
  }

  /// Gives the time to wait before a restart.
  std::chrono::nanoseconds count(const protocol::child_exited& exit,
                                 std::chrono::nanoseconds backoff) {
    constexpr int most_doublings = 6;
    if (exit.how != protocol::exit_kind::interrupted && !exit.excused && ++failures_ == 1)
      first_error_ = exit.cause;
    const int earlier = exits_++;
    return earlier == 0 ? std::chrono::nanoseconds()
                        : std::min<std::chrono::nanoseconds>(backoff, std::chrono::hours(24)) *
                              (1 << std::min(earlier - 1, most_doublings));
  }

  int failures() const { return failures_; }
  const protocol::failure& first_error() const { return first_error_; }

private:
  int exits_ = 0;
  int failures_ = 0;
  protocol::failure first_error_;
  std::optional<instant> up_since_;
};

/// Whether a child of this type is started again after such an exit.
inline bool calls_for_restart(const protocol::child_exited& exit) {
  return !exit.gone &&
         (exit.how == protocol::exit_kind::interrupted || exit.who.restarts != restart::temporary);
}

} // namespace troupe::supervision
