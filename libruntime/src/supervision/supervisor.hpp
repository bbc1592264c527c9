#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "supervision/child_table.hpp"

namespace troupe::supervision {

/// One supervisor: it starts and stops its children, and is itself a child to its parent. Does no
/// I/O and reads no clock.
///
/// Children stop one at a time, last first, and those that stopped together start first to last.
/// Each event only notes what must happen to whom, so events may cross orders in any way.
class supervisor {
public:
  /// A child may need a later sibling in order to start, so that one waits no longer than this.
  static constexpr std::chrono::seconds patience{1};

  explicit supervisor(protocol::supervisor_made made) : made_(std::move(made)) {}

  protocol::outbox<protocol::to_supervisors> out;

  void on(const protocol::child_added& record, instant now);
  void on(const protocol::child_started& record, instant now);
  void on(const protocol::child_exited& record, instant now);
  /// From its parent, or from a user's `stop`.
  void on(const protocol::child_order& record, instant now);

  /// Call often while `waiting`.
  void tick(instant now) { advance(now); }
  bool waiting() const { return waiting_; }

private:
  enum class mode : std::uint8_t {
    working,
    /// Working, but its parent has yet to hear that all children are back.
    starting,
    halting,
    halted,
    draining,
    ending,
    ended,
  };

  using status = child_status;
  using position = child_table::position;

  bool is_working() const { return mode_ == mode::working || mode_ == mode::starting; }
  void failed(position culprit, const protocol::child_exited& record, instant now);
  void failed_while_draining(child& culprit, const protocol::child_exited& record, instant now);
  /// Counts a failure against the budget. Gives the first error if this one is one too many.
  std::optional<protocol::failure> spend(const child& culprit, const protocol::failure& cause,
                                         instant now);
  void give_up(const protocol::failure& first_error);
  /// Notes what is to become of a child, given the mode, if its siblings or its supervisor stop.
  void take_down(child& each, const protocol::failure& reason) const;
  void change_mode(mode next, protocol::failure cause);

  void advance(instant now);
  /// False while any child has yet to stop.
  bool stop_next();
  /// A child that is draining may wait for an earlier one, which therefore must not stay down.
  void restart_while_draining(instant now);
  void start_children(instant now);
  void start(child& each, instant now);
  void report(protocol::exit_kind how, bool gone);

  protocol::supervisor_made made_;
  std::chrono::nanoseconds within_ = std::chrono::nanoseconds(made_.rules.within_ns);
  std::chrono::nanoseconds backoff_ = std::chrono::nanoseconds(made_.rules.backoff_ns);
  mode mode_ = mode::working;
  /// Why it is not working.
  protocol::failure cause_;
  bool gave_up_ = false;
  bool progressed_ = false;
  bool waiting_ = false;
  child_table children_;
  std::deque<std::pair<instant, protocol::failure>> failures_;
};

} // namespace troupe::supervision
