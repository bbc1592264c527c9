/// The records between the head and nodes, and between the head and jobs' trackers.
///
/// A call to a detached actor goes from its job's tracker to the head, which stores it and passes
/// it to the tracker in the actor's own driver, a process on the head's host. The result comes back
/// the same way. Values cross jobs as bare bytes, as the only handles that they may hold are good
/// in every job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/records.hpp"

namespace troupe::protocol {

// Membership.

/// Sent again whenever the description changes.
struct join {
  node_description node;
};
struct join_refused {
  std::string reason;
};
struct subscribe {
  open_job job{};
};
/// The nodes that are alive. Sent to every subscriber on each change, and to a node that joins.
struct members {
  std::vector<node_description> nodes;
  std::string head{};
};

// Why a value cannot cross jobs. Each continues a sentence about it.

constexpr const char* holds_a_ref = "holds a ref or an ordinary actor's handle, which is good only "
                                    "in one run of one job; use values and detached actors";
std::string too_large(std::uint64_t bytes, std::uint64_t most);

// From any tracker to the head.

/// A constructor or method, and its arguments. For `stop`, it has neither.
struct portable_call {
  task_kind kind = task_kind::call;
  portable_name code{};
  std::vector<std::string> arguments{};
};

struct request {
  task_id id{};
  actor_id actor{};
  portable_call call{};
  /// For `detach`, as is the mangled name of the actor's class.
  std::shared_ptr<const task_settings> settings{};
  std::string type{};
  /// It was sent by an earlier link too.
  bool resent = false;
};

/// That request will never be sent again, so the head can forget it.
struct confirm {
  task_id id;
};

/// Answered once the head has stored all that was sent before.
struct head_echo {
  std::uint64_t token;
  /// The job is ending, which confirms all of its requests.
  bool farewell;
};

// From the head to any tracker.

/// The first record of a link, and sent again whenever `trouble` changes.
struct head_reached {
  /// Why the head cannot store anything, if so.
  std::string trouble{};
};

struct listed_actor {
  actor_id id;
  std::string type;
};

/// All detached actors that have names.
struct directory {
  std::map<std::string, listed_actor> actors;
};

struct answered {
  task_id id;
  value_ptr result;
};

struct head_echoed {
  std::uint64_t token;
};

// Between the head and a detached actor's own tracker.

struct driver_ready {
  actor_id actor;
  /// As the head gave it to this process.
  std::uint64_t run;
};

struct finished_call {
  portable_call call;
  /// Of its result.
  std::uint64_t digest;
};

struct actor_origin {
  /// Its class's mangled name.
  std::string type{};
  portable_call constructor{};
};

struct adopt {
  actor_id actor{};
  actor_origin origin{};
  task_settings settings{};
  /// Null to start from the constructor.
  value_ptr checkpoint{};
  /// The calls since, none of which took a step.
  std::vector<finished_call> calls{};
  std::uint64_t step = 0;
  /// What its unfinished calls were told in an earlier tracker.
  std::vector<observed> told{};
  bool constructed_before = false;
  /// This program is new to it, and counts as serving once it has saved it.
  bool saves_first = false;
};

/// The actor is to finish the call that it is in, be saved, and stop. Leads to `sequel::paused`.
struct pause_actor {};

struct delivered {
  /// Among the actor's calls, from 1.
  std::uint64_t position;
  portable_call call;
  /// An earlier tracker may have started it.
  bool again;
};

struct call_result {
  std::uint64_t position;
  value_ptr result;
  /// Zero if there is nothing to replay.
  std::uint64_t digest;
};

/// The call at that position, or with zero the constructor, cannot end unless one of the actor's
/// own requests does. It is repeated while that lasts.
struct blocked_call {
  std::uint64_t position;
  std::vector<task_id> requests;
};

/// Fails a delivered call that has not started.
struct break_deadlock {
  std::uint64_t position;
  /// Continues a sentence about the call.
  std::string cycle;
};

enum class sequel : std::uint8_t {
  none,
  /// Its state has run ahead of what can be stored, so it must start again from that.
  rewind,
  /// It has failed, and its unfinished calls with it.
  failed,
  exited,
  paused,
};

/// The head stores all of it or none.
struct progress {
  std::vector<call_result> results{};
  /// Covers those results, if it is set.
  value_ptr checkpoint{};
  /// The steps of its next call follow this one.
  std::uint64_t step = 0;
  sequel then = sequel::none;
  /// For `failed` and `exited`.
  failure cause{};
};

} // namespace troupe::protocol
