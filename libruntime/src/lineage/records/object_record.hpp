#pragma once

#include "lineage/records/actor_record.hpp"

namespace troupe::lineage {

struct copy_record {
  node_index node;
  protocol::copy_serial serial;
};

/// For a stored object that the driver has no copy of: how to make it again.
struct object_lineage {
  /// The task that returned or put it. If an actor did, it is a product of `actor` instead.
  std::shared_ptr<task_record> recipe;
  actor_id actor;
  /// It is lost and wanted, which pins it.
  bool rebuilding = false;
  /// The present run of its task or actor is to make it.
  bool owed = false;
  /// The driver is fetching a copy.
  bool replicating = false;
  /// That copy was last asked for because an actor may need it, and it is not well founded.
  bool is_exposed = false;
  /// The driver has failed to take a copy.
  bool unreplicable = false;
  /// Whatever its recipe needs, at any depth, has been found to outlast any node.
  bool is_well_founded = false;
  /// A rerun has given it another value than it had.
  bool varies = false;
  /// The nodes that wait to hear where it is.
  node_set seekers;
  /// Set once it has proved impossible to rebuild.
  protocol::value_ptr loss;
};

/// All that the tracker has under one id. It is in use while it is unsettled, held by a node, or
/// pinned within the tracker. Then it is freed, unless some lineage still names it, in which case
/// it is dormant until a sweep finds none that does.
struct object_record final : pooled<object_record> {
  object_id id;
  protocol::value_ptr contents;
  /// Set while it runs, for the first time or to rebuild something.
  std::shared_ptr<task_record> task;
  std::unique_ptr<actor_record> actor;
  std::unique_ptr<object_lineage> lineage;
  node_set holders;
  node_set watchers;
  std::uint32_t pins = 0;
  /// It holds an error that nobody has seen.
  bool unread = false;
  /// It stands for an object that was gone when someone asked.
  bool placeholder = false;
  /// Some lineage may name it.
  bool retained = false;
  /// It is unused, and does not pin what it contains.
  bool dormant = false;
  /// Its parent's rerun must not make it again.
  bool once = false;
  /// How many nodes have had the bytes of its stored value, or may be pulling them. It sticks at
  /// its largest value.
  std::uint8_t readers = 0;
  /// Some other task or value has named it.
  bool passed_on = false;
  /// Its value is a promise's ref, whose outcome its parent's next step has. No rerun opens it.
  bool unwrapped = false;
  /// As `protocol::read_by_main`.
  bool is_read_by_main = false;
  /// In a job that can resume, it belongs to a durable actor, whose owner stores what must last.
  bool is_hosted = false;
  /// It is among `object_directory::touched`.
  bool is_touched = false;
  /// For messages: what made it, and which departed node had its last copy, counted from 1.
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  std::uint32_t lost_with = 0;
  /// A digest of its task's function and arguments, or of the value put, which catches a rerun that
  /// differs. A durable actor's call has its result's here, if that rests on the state.
  std::uint64_t digest = 0;
  /// Its number among its parent's steps, and the journal that takes it over when it is freed.
  std::uint64_t step = 0;
  std::weak_ptr<journal> parent;
  std::vector<task_id> dependants;
  std::vector<copy_record> copies;

  object_lineage& more() {
    return *(lineage ? lineage : lineage = std::make_unique<object_lineage>());
  }
  bool unused() const {
    return pins == 0 && !task && holders.empty() && !(actor && actor->in_transit());
  }
  /// It is unfinished, and the task that it was for has failed.
  bool is_orphan() const { return task && !contents && task->kin.is_orphan(); }
  /// It is an unfinished builtin that is only there to be read.
  bool is_passive() const {
    return task && task->spec.kind == protocol::task_kind::builtin &&
           !(task->spec.terms->owns_target && task->spec.terms->delay_ns);
  }
  bool needs_a_reader() const { return is_orphan() || is_passive(); }
  bool abandoned() const { return pins == 0 && holders.empty() && !retained && needs_a_reader(); }
  bool lost() const { return copies.empty() && is_stored(contents); }
  bool rebuilding() const { return lineage && lineage->rebuilding; }
  bool unreplicable() const { return lineage && lineage->unreplicable; }
  bool is_product() const { return lineage && lineage->actor != actor_id{}; }
  bool can_be_rebuilt() const { return is_product() || (lineage && lineage->recipe); }
  /// The task or actor that would make it again.
  object_id rebuilder() const {
    return lineage->recipe ? lineage->recipe->spec.id : lineage->actor;
  }
  bool is_put() const {
    return maker == no_function && maker_kind == protocol::task_kind::function;
  }
  bool is_live_actor() const { return actor && !actor->death(); }
  /// Its actor has died, or if it is no actor, its task has ended.
  bool has_ended() const { return actor ? !is_live_actor() : !task; }
  /// The node that has its task, or its actor's incarnation.
  std::optional<node_index> host() const {
    return actor                                         ? actor->node()
           : task && task->state() == task_state::placed ? std::optional(task->node())
                                                         : std::nullopt;
  }

  /// What a task that needs it must fail with, if anything.
  protocol::value_ptr obstacle() const {
    return is_failure(contents) ? contents : lineage && lost() ? lineage->loss : nullptr;
  }
};

} // namespace troupe::lineage
