#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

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
};

/// What is to become of an actor's state when its process dies.
enum class recover { state, fresh, none };

/// Which exits of an actor call for a restart.
enum class restart { permanent, transient, temporary };

/// How one actor runs. `spawn` throws `error` for a negative count or a name over 256 bytes.
///
/// This release restarts no actor: whatever `recover`, `checkpoint_every` and `restart` say, one
/// whose process dies gives `actor_died`. `detached` is refused.
struct actor_options {
  /// Lets any code in the job `find` the actor, and keeps it alive until it is stopped.
  std::string name{};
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
  /// Unset means `state` for a type that can be serialised, and otherwise `none`. An actor with
  /// `none` never shares a process, so that no other's crash can take it down.
  std::optional<troupe::recover> recover{};
  std::optional<int> checkpoint_every{};
  troupe::restart restart = troupe::restart::transient;
};

} // namespace troupe
