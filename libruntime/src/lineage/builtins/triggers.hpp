#pragma once

#include "lineage/builtins/deferrals.hpp"

namespace troupe::lineage {

/// For a call that an actor had deferred to itself before it lost its state.
protocol::value_ptr cancellation_by_reset(const protocol::task_spec& call);

/// Deferred calls and monitors: what waits beside an actor, and ends when that does.
class triggers {
public:
  triggers(task_layer& job, deferrals& waits) : job_(job), waits_(waits) {}

  /// A work list, which the tracker drains through `release`: calls whose time has come.
  std::vector<task_id> due;

  void start_call(object_record& call);
  void start_monitor(object_record& monitor);
  void ring(object_record& call);
  /// What the call waits for has settled.
  void advance(object_record& call);
  /// Gives the call, to be queued like any other. Null if it has ended since.
  object_record* release(task_id id);
  /// Call it before a call or monitor is ended from outside.
  void forget(const object_record& object);
  /// The last call that a repeating one has made, or zero.
  task_id last_call_of(task_id repeating) const;

  /// For a repeating call: when its next or unfinished beat is due, and how many came before.
  std::optional<std::pair<instant, std::uint64_t>> beat_of(task_id repeating) const;
  void set_beat(task_id repeating, instant next, std::uint64_t beats);

  /// Whether a repeating call waits for its last beat.
  bool is_beating(task_id id) const { return repetitions_.contains(id) && !waits_.alarm_of(id); }
  /// Has it wait for the next, which an earlier run of the job has made already.
  void await_beat(object_record& repeating);

  void actor_ended(const object_record& actor);
  /// Ends the calls that it has deferred to itself, as it starts again without its state.
  void actor_reset(actor_id id);
  /// No further timed call is made, as the job is ending.
  void stop_clocks() { clocks_run_ = false; }

private:
  struct repetition {
    instant due;
    id_source calls;
    task_id last{};
  };

  static actor_id actor_of(const protocol::task_spec& spec) {
    return is_call(spec.kind) ? spec.actor : spec.terms->target;
  }
  void make_call(object_record& repeating, repetition& series);
  /// Nobody needs to hear of that error.
  void end_quietly(object_record& object, protocol::value_ptr outcome);

  task_layer& job_;
  deferrals& waits_;
  id_map<id_set> by_actor_;
  id_map<repetition> repetitions_;
  bool clocks_run_ = true;
};

} // namespace troupe::lineage
