#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <troupe/allocation.hpp>
#include <troupe/detail/options_guard.hpp>

namespace troupe {

/// Any std::chrono duration converts to this.
using duration = std::chrono::duration<double>;

/// Amounts of resources that a cluster's config names, such as `{{"ssd", 1}}`.
using resource_map = std::map<std::string, int>;

/// How one task runs. `submit` throws `error` for a negative count or a name over 256 bytes.
struct task_options {
  /// Shown in errors and logs, in place of the function's name.
  std::string name{};
  /// Held while the task runs, but not while it waits for a ref.
  int cpus = 1;
  int gpus = 0;
  resource_map resources{};
  /// A node's name. The task runs there while that node lives and can fit it.
  std::string node{};
  /// Reruns after crashes that are this task's fault. With 0 it starts at most once.
  int retries = 3;
  /// Whether a thrown exception is retried like a crash.
  bool retry_exceptions = false;
  /// How long one attempt may run before it is killed. Zero sets no limit.
  duration timeout{};
  /// It runs in that slot of an allocation, which must fit it, in place of `node`.
  troupe::slot slot{};
  /// It gets a new process, which runs nothing else and exits after it.
  bool isolated = false;
  /// Among a job's tasks that are ready on a node, a higher one starts first. From -32,767 to
  /// 32,767.
  int priority = 0;
  detail::options_guard<task_options> guard{};
};

/// What becomes of an actor's state when it is restarted.
enum class recover {
  /// It comes back whole, as its last finished call left it.
  state,
  /// It starts again from its constructor. Only the call that was running fails.
  fresh,
  /// It is never restarted, and its calls give `actor_died`.
  none,
};

/// Which exits of a supervisor's child call for a restart. `stop` never does.
enum class restart {
  /// A failure, or `exit_actor()`.
  permanent,
  /// A failure.
  transient,
  /// None.
  temporary,
};

/// Which children restart with one that has failed.
enum class strategy {
  /// No others.
  one_for_one,
  one_for_all,
  /// Those that were added after it.
  rest_for_one,
};

/// How one actor runs. `spawn` throws `error` for a negative count or a name over 256 bytes.
struct actor_options {
  /// Lets any code in the job `find` the actor, and keeps it alive until it is stopped.
  std::string name{};
  /// It outlives this program and restarts of the cluster, and any program can `find` it.
  bool detached = false;
  /// Whether the actor gets a process of its own.
  bool isolated = false;
  /// Held while a method runs.
  int cpus = 0;
  /// Held for the actor's whole life, as are `resources`.
  int gpus = 0;
  resource_map resources{};
  /// A node's name. The actor starts there if that node lives and can fit it.
  std::string node{};
  /// Unset means `state` for a type that can be serialised, and otherwise `none`. Only actors with
  /// `state` share a process, as another's crash costs them nothing.
  std::optional<troupe::recover> recover{};
  /// Saves the state after this many calls, and at no other time, which implies `deterministic`.
  /// Unset leaves it to Troupe.
  std::optional<int> checkpoint_every{};
  troupe::restart restart = troupe::restart::transient;
  /// As for a task. A detached actor cannot have one.
  troupe::slot slot{};
  /// Vouches that its methods may be run again, and then do the same. So it is not saved after one
  /// that uses files, sockets, threads or random numbers.
  bool deterministic = false;
  detail::options_guard<actor_options> guard{};
};

/// How a supervisor restarts its children. `supervise` throws `error` for a negative number.
struct supervisor_options {
  troupe::strategy strategy = troupe::strategy::one_for_one;
  /// At one failure more than this in any span of `within`, the supervisor stops its children and
  /// fails. A lost node counts for nothing.
  int max_restarts = 3;
  duration within = std::chrono::seconds(5);
  /// A child that fails again before it has finished a call waits this long for its restart, and
  /// then twice as long each time, up to 64 times this.
  duration backoff = std::chrono::milliseconds(20);
  /// Whether the supervisor's own parent restarts it. Unset means `transient` under another
  /// supervisor, and `temporary` at the top of a tree.
  std::optional<troupe::restart> restart{};
  /// Shown in errors and logs.
  std::string name{};
  detail::options_guard<supervisor_options> guard{};
};

/// How consecutive slots are spread over nodes.
enum class map_by {
  /// A node is filled before the next is begun.
  slot,
  /// Each node gets one in turn.
  node,
};

/// A node that an allocation may use, as a line of a hostfile gives it.
struct host {
  std::string name{};
  /// It is taken to have this many CPUs, even if it has fewer.
  std::optional<int> slots{};
  /// It gets no more slots than this, even if oversubscribed.
  std::optional<int> max_slots{};
};

/// Which slots to reserve.
struct allocation_options {
  /// Zero for all that are free.
  int slots = 0;
  /// They are on exactly this many nodes. Zero leaves that open.
  int nodes = 0;
  troupe::map_by map_by = troupe::map_by::slot;
  /// Whether slots may share CPUs when too few are free. They never share anything else.
  bool oversubscribe = false;
  /// What each slot has.
  int cpus = 1;
  int gpus = 0;
  resource_map resources{};
  /// Only these nodes, in this order. Empty for all.
  std::vector<host> hosts{};
  /// Whether to wait for slots that others have, and for how long. A timeout implies a wait.
  bool wait = false;
  duration timeout{};
  detail::options_guard<allocation_options> guard{};
};

} // namespace troupe
