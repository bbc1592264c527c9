/// What a job's home keeps about each object, task and actor.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/time.hpp"
#include "lineage/node_set.hpp"
#include "protocol/records.hpp"

namespace troupe::lineage {

enum class task_state : std::uint8_t {
  /// For an input, or for an earlier call from the same caller.
  waiting,
  /// No live node fits it.
  unplaced,
  /// It belongs to a node, which decides its outcome.
  placed,
  /// A call that has its place in its actor's order.
  admitted,
};

struct asker {
  link_id node;
  link_id client;
  std::uint64_t token;
};

/// Rarely needed, so kept out of line.
struct task_extras {
  /// Set once the task has been told to stop, so that it is not run again.
  protocol::value_ptr abort_cause;
  std::vector<asker> cancellers;
  /// Children that must not happen twice, kept so that a rerun finds them done.
  std::vector<object_id> retained;
  /// The other children that it had when it was last cut short, which its rerun picks up.
  std::vector<task_id> inherited;
  std::uint64_t retained_bytes = 0;
  /// They outgrew their budget and were let go, so it must not run again.
  bool forgot = false;
  /// The actors that it has spawned, which a rerun must find again, and that are not retained yet.
  id_set spawned;
  instant unplaced_since{};
  int retries_used = 0;
  /// It must run with a process to itself, as it may be what kills them.
  bool suspect = false;
};

/// An unfinished task. It holds its inputs, its actor, and the refs in its arguments.
struct task_record {
  protocol::task_spec spec;
  task_state state = task_state::waiting;
  node_index node = 0;
  std::uint32_t missing = 0;
  int attempt = 0;
  /// Its newest child task. The others' ids lead up to this one.
  task_id last_child{};
  /// For a call that has been sent to its node: its share of the actor's `bytes_sent`.
  std::uint32_t bytes_sent = 0;
  /// Its parent keeps its result.
  bool retained = false;
  std::unique_ptr<task_extras> extras;

  task_extras& more() { return *(extras ? extras : extras = std::make_unique<task_extras>()); }
  bool aborted() const { return extras && extras->abort_cause; }
};

struct actor_record {
  /// The constructor's spec, without its arguments.
  protocol::task_spec origin;
  std::optional<node_index> node;
  /// Set once it is gone: what its calls give.
  protocol::value_ptr death;
  /// Unfinished calls in the order that they run, and how many of those were cancelled.
  std::deque<task_id> admitted;
  std::size_t cancelled = 0;
  /// How many at the back of `admitted` have yet to go to its node, and the size of the others.
  std::size_t unsent = 0;
  std::uint64_t bytes_sent = 0;
  /// For each caller whose next call lacks an input: that call, and those behind it.
  std::map<object_id, std::deque<task_id>> held;
};

struct copy_record {
  node_index node;
  protocol::copy_serial serial;
};

/// Lives until it is settled, no node holds it, and nothing in the home pins it.
struct object_record {
  object_id id;
  protocol::value_ptr contents;
  std::unique_ptr<task_record> task;
  std::unique_ptr<actor_record> actor;
  node_set holders;
  node_set watchers;
  std::uint32_t pins = 0;
  /// It holds an error that nobody has seen.
  bool unread = false;
  /// It stands in for an object that was gone when someone asked.
  bool placeholder = false;
  /// For messages: what made it, and which entry of the lost nodes had its last copy, from 1.
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  std::uint32_t lost_with = 0;
  /// Of its task's function and arguments, to catch a rerun that submits something else.
  std::uint64_t digest = 0;
  std::vector<task_id> dependants;
  std::vector<copy_record> copies;

  bool unused() const { return pins == 0 && !task && holders.empty(); }
};

} // namespace troupe::lineage
