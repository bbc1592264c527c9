/// What a job's home keeps about each object, task and actor.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/pool.hpp"
#include "core/time.hpp"
#include "lineage/call_log.hpp"
#include "lineage/node_set.hpp"
#include "protocol/head.hpp"
#include "protocol/supervision.hpp"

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

/// Work that keeps being taken down may be what brings that about, as by the children that it
/// submits. After this many attempts it runs alone, so that its free reruns come to an end.
constexpr int most_coincidences = 4;

struct asker {
  link_id node;
  link_id client;
  std::uint64_t token;
};

/// How far a task or actor has come in its steps.
struct course {
  /// The last step of any run, and of this one.
  std::uint64_t high = 0;
  std::uint64_t reached = 0;
  /// What a run that was cut short may have held, pinned until the next has caught up.
  std::vector<object_id> pinned{};
  /// This run has gone another way than an earlier one, and none of its further steps count.
  bool astray = false;
};

/// Rarely needed, so kept out of line.
struct task_extras {
  /// Set once the task has been told to stop, so that it is not run again.
  protocol::value_ptr abort_cause;
  std::vector<asker> cancellers;
  /// The lost objects that wait for this run, and the one among them for which it was started.
  std::vector<object_id> wanted;
  object_id owed;
  /// Why running it again would be of no use.
  std::optional<protocol::failure> spoiled;
  instant unplaced_since{};
  /// Since when actors have held what it needs, with nothing to be done about it.
  std::optional<instant> crowded_since;
  /// For a call: how often its process has crashed under it.
  int retries_used = 0;
  /// It must run with a process to itself, as it may be what kills them.
  bool suspect = false;
};

/// A task. While it is unfinished, it pins its inputs, its actor, and the refs in its arguments.
/// Afterwards it is the recipe of any objects that only it could make again.
struct task_record {
  protocol::task_spec spec;
  task_state state = task_state::waiting;
  /// It may have run before under a record that is gone, so any child of it may exist already.
  bool repeated = false;
  /// Its node leaves the outcome to the home.
  bool again = false;
  node_index node = 0;
  std::uint32_t missing = 0;
  int attempt = 0;
  /// For a call that has been sent to its node: its share of the actor's `bytes_sent`.
  std::uint32_t bytes_sent = 0;
  /// The last sweep that came by.
  std::uint32_t traced = 0;
  course progress;
  std::shared_ptr<journal> steps;
  std::unique_ptr<task_extras> extras;

  task_extras& more() { return *(extras ? extras : extras = std::make_unique<task_extras>()); }
  bool aborted() const { return extras && extras->abort_cause; }

  template <class Visit> void for_each_held(Visit visit) const {
    for (const auto id : spec.inputs)
      visit(id);
    for (const auto id : spec.contains)
      visit(id);
    if (is_call(spec.kind))
      visit(spec.actor);
  }
};

enum class actor_phase : std::uint8_t {
  /// It is being constructed or restored, and its calls wait.
  starting,
  replaying,
  serving,
  /// It waits for its supervisor.
  down,
  gone,
};

/// The part of its log that an incarnation goes through.
struct replay_plan {
  call_log::number from = 0;
  call_log::number until = 0;
  /// What is to be sent next.
  call_log::number segment = 0;
  std::size_t page = 0;
  std::size_t offset = 0;
  /// The incarnation takes no calls, and ends once it has made some lost objects again.
  bool errand = false;
};

struct actor_record final : pooled<actor_record> {
  /// The constructor's spec. It has its arguments for as long as it may run again.
  protocol::task_spec origin;
  /// In the order that the job's actors were made.
  std::uint64_t number = 0;
  actor_phase phase = actor_phase::starting;
  std::optional<node_index> node;
  /// The node that keeps its GPUs and custom resources while it is down.
  std::optional<link_id> reserved_on;
  /// Its node has been told to end this incarnation.
  bool leaving = false;
  /// This incarnation has called `exit_actor()`, whatever becomes of its destructor.
  bool exiting = false;
  /// It is leaving a node that drains.
  bool moving = false;
  /// Its supervisor waits to hear that it is down.
  bool halting = false;
  /// It takes no new call, and ends with this cause after those that it has.
  protocol::value_ptr last_words;
  /// It ends with this incarnation, with this cause.
  protocol::value_ptr fate;
  /// Set once it is gone: what its calls give.
  protocol::value_ptr death;

  /// Unfinished calls in the order that they run, and how many of those were cancelled.
  boost::container::devector<task_id> admitted;
  std::size_t cancelled = 0;
  /// How many at the back of `admitted` have yet to go to its node, and the size of the others.
  std::size_t unsent = 0;
  std::uint64_t bytes_sent = 0;
  /// For each caller whose next call lacks an input: that call, and those behind it.
  std::map<object_id, std::deque<task_id>> held;

  /// Empty unless it recovers its state.
  call_log log;
  course progress;
  /// The steps of its next call follow this one.
  std::uint64_t next_step = 0;
  replay_plan replay;
  /// Its next call was cut short after putting objects that are now lost.
  bool owing = false;

  int restarts = 0;
  int failures = 0;
  bool constructed = false;
  /// It has ended a call since its supervisor last heard of it.
  bool progressed = false;
  /// Crashes since it last ended a call.
  int setbacks = 0;
  /// Those of the errand that is under way.
  int errand_setbacks = 0;
  /// Its next incarnation gets a process to itself, as it may be what kills them.
  bool suspect = false;
  bool warned_of_save = false;
  /// It has crashed while it was being saved.
  bool unsaveable = false;
  bool known_to_root = false;

  const protocol::recovery_plan& plan() const { return settings_of(origin).plan; }
  protocol::family family() const { return {plan().supervisor, origin.id, plan().restarts}; }
  protocol::failure death_by(std::string text) const {
    return failure_of(origin, protocol::failure_kind::actor_died, std::move(text));
  }
  bool in_transit() const {
    return leaving || (phase != actor_phase::serving && phase != actor_phase::gone);
  }
};

/// The one detached actor of a home that the head has started.
struct kept_actor {
  actor_id id;
  id_source argument_ids;
  function_id constructor = no_function;
  /// What the head has yet to be told.
  protocol::progress news{};
  /// `news` must wait for a checkpoint.
  bool unsaved = false;
  /// The head knows that it has been constructed.
  bool constructed = false;
  /// It has come to serve, and the head has yet to hear of that.
  bool newly_serving = false;
  /// What it has been told since its last checkpoint or request, on which its next request may
  /// rest.
  std::vector<protocol::observed> told{};
  /// A restart of the head would have it repeat its own requests, up to its next checkpoint.
  bool needs_receipts = false;
  /// By `exit_actor()`, for good.
  bool exited = false;

  object_id id_of(std::uint64_t position) const { return kept_id(id, position); }
};

struct supervisor_record {
  /// Set once it has ended.
  std::optional<protocol::failure> end;
  std::vector<task_id> stops;
};

struct copy_record {
  node_index node;
  protocol::copy_serial serial;
};

/// For a stored object that the driver has no copy of: how to make it again.
struct object_lineage {
  /// The task that returned or put it, or else the actor.
  std::shared_ptr<task_record> recipe;
  actor_id actor;
  /// It is lost and wanted, which pins it.
  bool rebuilding = false;
  /// The present run of its task or actor is to make it.
  bool owed = false;
  bool securing = false;
  /// The driver has failed to take a copy.
  bool unsecurable = false;
  /// The nodes that wait to hear where it is.
  node_set seekers;
  /// Set once it has proved impossible to rebuild.
  protocol::value_ptr loss;

  bool can_be_rebuilt() const { return recipe || actor != actor_id{}; }
};

/// In use until it is settled, no node holds it, and nothing in the home pins it. Then it goes,
/// unless some lineage still names it, in which case it lies dormant until a sweep finds none.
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
  /// It stands in for an object that was gone when someone asked.
  bool placeholder = false;
  /// Some lineage may name it.
  bool kept = false;
  /// It does not pin what it contains.
  bool dormant = false;
  /// Its parent's rerun must not make it again.
  bool once = false;
  /// For messages: what made it, and which entry of the lost nodes had its last copy, from 1.
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  std::uint32_t lost_with = 0;
  /// Of its task's function and arguments, or of the value put, to catch a rerun that differs.
  /// For a call to a `kept_actor`: of its result, if it is to be replayed.
  std::uint64_t digest = 0;
  /// Its number among its parent's steps, and the journal that takes it over when it is dropped.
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
  bool lost() const { return copies.empty() && is_stored(contents); }
  bool rebuilding() const { return lineage && lineage->rebuilding; }
  bool can_be_rebuilt() const { return lineage && lineage->can_be_rebuilt(); }

  /// What a task that needs it must fail with, if anything.
  protocol::value_ptr obstacle() const {
    return is_failure(contents) ? contents : lineage && lost() ? lineage->loss : nullptr;
  }
};

} // namespace troupe::lineage
