/// The records between a job's lineage tracker and its supervisors. A child is an actor or another
/// supervisor, and its parent treats both alike.
#pragma once

#include <cstdint>
#include <string>

#include "protocol/task.hpp"

namespace troupe::protocol {

/// A zero `supervisor` is the job's root, which hears of a child only once it has exited.
struct family {
  actor_id supervisor{};
  actor_id child{};
  restart restarts = restart::transient;
};

// To a supervisor.

/// A new child, which is running already.
struct child_added {
  family who;
};

/// A child that was told to start is serving again.
struct child_started {
  family who;
};

enum class exit_kind : std::uint8_t {
  /// It lost its process through no fault of its own, and its state is whole.
  interrupted,
  /// A permanent actor called `exit_actor()`.
  returned,
  failed,
  /// It was told to, by its supervisor or by `stop`.
  obeyed,
  /// It has stopped only to move, or to make lost objects again by a replay. That spends no budget,
  /// and is nothing to its siblings.
  suspended,
};

struct child_exited {
  family who;
  exit_kind how = exit_kind::failed;
  failure cause{};
  /// It cannot be started again. Otherwise it waits for an order.
  bool gone = false;
  /// Its node was lost, which spends no budget.
  bool excused = false;
  /// It has finished a call since it last exited.
  bool progressed = false;
};

// About a supervisor itself.

struct supervisor_made {
  family who;
  supervisor_rules rules;
  std::string name;
};

// From a supervisor.

enum class command : std::uint8_t {
  start,
  /// Stop now, and wait to be started.
  halt,
  /// Stop now, for good.
  end,
  /// Stop for good, after the calls that have been sent.
  drain,
};

struct child_order {
  actor_id child;
  command what;
  /// For `end` and `drain`: what later calls give.
  failure cause{};
};

/// A supervisor and all of its children are gone.
struct supervisor_ended {
  actor_id id;
  failure cause;
};

} // namespace troupe::protocol
