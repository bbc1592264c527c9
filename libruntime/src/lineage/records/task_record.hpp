#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/invariant.hpp"
#include "core/time.hpp"
#include "lineage/records/ancestry.hpp"
#include "lineage/records/journal.hpp"
#include "lineage/records/node_set.hpp"
#include "protocol/portable.hpp"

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
  /// A builtin, or a call whose time has yet to come.
  deferred,
};

/// A bystander of a crash is rerun for free, but may be the crash's cause, as by the children that
/// it submits. After this many attempts it runs alone, so that the free reruns come to an end.
constexpr int most_coincidences = 4;

/// A client that waits for an answer of that type.
template <class Answer> struct requester {
  link_id node;
  link_id client;
  std::uint64_t token;
};

/// How far a task or actor has come in its steps.
struct replay_cursor {
  /// The last step of any run, and of this one.
  std::uint64_t high = 0;
  std::uint64_t reached = 0;
  /// What an interrupted run may have held, pinned until the next run has caught up.
  std::vector<object_id> pinned{};
  /// This run has gone another way than an earlier one, so none of its further steps count.
  bool diverged = false;
};

/// The fields of a task that are rarely needed, and so are kept out of line.
struct task_extras {
  /// Set once the task has been told to stop, so that it is not run again.
  protocol::value_ptr abort_cause;
  std::vector<requester<bool>> cancellers;
  /// The lost objects that wait for this run, and the one among them for which it was started.
  std::vector<object_id> wanted;
  object_id owed;
  /// Why a rerun could not make its objects again.
  std::optional<protocol::failure> unrepeatable;
  instant unplaced_since{};
  /// Since when actors that cannot step aside have held what it needs.
  std::optional<instant> crowded_since;
  /// The steps of its runs follow this one, as a run that starts over takes fresh ids.
  std::uint64_t first_step = 0;
  /// As `journal::entry::result_digest`, for a task that is `repeated`.
  std::uint64_t earlier_result = 0;
  /// In a resumable job: how long it would take to make its objects from those that are stored.
  std::uint64_t cost_ns = 0;
  /// For a call that was stored, which this program may lack the function of.
  std::shared_ptr<const protocol::portable_code> code;
  /// The run that submitted it has been thrown away, so nobody wants it.
  bool disowned = false;
  /// For a call: how often its process has crashed under it.
  int retries_used = 0;
  /// It must have a process to itself, as it may be what kills them.
  bool suspect = false;
};

/// A task, call or constructor. While it is unfinished, it pins its inputs, its actor, and the refs
/// in its arguments. Afterwards it is the recipe of any objects that only it could make again.
class task_record {
public:
  protocol::task_spec spec;
  replay_cursor cursor;
  std::shared_ptr<journal> steps;
  std::unique_ptr<task_extras> extras;
  ancestry kin;
  /// Orders work by its submission, and an actor's calls by their admission.
  std::uint64_t serial = 0;
  /// How many inputs it waits for.
  std::uint32_t missing = 0;
  int attempt = 0;
  /// For a call that has been sent to its node: its share of the actor's `bytes_sent`.
  std::uint32_t bytes_sent = 0;
  /// The number of the last sweep that reached it.
  std::uint32_t traced = 0;
  /// It may have run before under a record that is gone, so any child of it may exist already.
  bool repeated = false;
  /// It is to start once something has been stored for its durable actor.
  bool is_held = false;
  /// It is a rerun, so its node leaves the outcome to the tracker.
  bool again = false;

  task_state state() const { return state_; }
  /// Where it is placed, or was last.
  node_index node() const { return node_; }

  void wait_for_input() {
    leave_queue(task_state::waiting);
    ++missing;
  }
  void wait_for_node() {
    invariant(missing == 0, "a task looks for a node only once it has its inputs");
    leave_queue(task_state::unplaced);
  }
  void place_on(node_index node) {
    invariant(missing == 0 && !is_call(spec.kind), "only a task that has its inputs is placed");
    leave_queue(task_state::placed);
    node_ = node;
  }
  void admit() {
    invariant(missing == 0 && is_call(spec.kind), "only a call that has its inputs is admitted");
    leave_queue(task_state::admitted);
  }
  void defer() { leave_queue(task_state::deferred); }
  void undefer() {
    invariant(state_ == task_state::deferred, "a deferred call is released once");
    state_ = task_state::waiting;
  }
  /// It is a beat of a repeating call, or one that an actor has deferred to itself. The call ahead
  /// of it may cancel it, and so may that one's rerun.
  bool is_timer_call() const {
    return state_ == task_state::admitted && spec.terms &&
           (spec.terms->repeats || spec.parent == spec.actor);
  }
  bool is_deferred() const { return state_ == task_state::deferred; }
  /// Ends an attempt. True if a node had it.
  bool take_back() {
    invariant(state_ != task_state::admitted, "a call keeps its place in its actor's order");
    return std::exchange(state_, task_state::waiting) == task_state::placed;
  }

  task_extras& more() { return *(extras ? extras : extras = std::make_unique<task_extras>()); }
  bool aborted() const { return extras && extras->abort_cause; }
  /// This run was started to make a lost object again.
  bool is_rebuild() const { return extras && extras->owed != object_id{}; }
  std::uint64_t first_step() const { return extras ? extras->first_step : 0; }
  bool lost_journal() const { return steps && steps->forgotten(); }

private:
  void leave_queue(task_state next) {
    invariant(state_ <= task_state::unplaced, "a task is in one place at a time");
    state_ = next;
  }

  task_state state_ = task_state::waiting;
  node_index node_ = 0;
};

} // namespace troupe::lineage
