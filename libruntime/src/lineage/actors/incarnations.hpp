#pragma once

#include "lineage/actors/exit_judge.hpp"
#include "lineage/actors/supervisor_table.hpp"

namespace troupe::lineage {

/// Takes each incarnation of an actor from its start to its end. It makes every change of an
/// actor's phase, and starts a further incarnation only on a supervisor's order.
class incarnations {
public:
  incarnations(durable_layer& job, actor_logs& logs, call_queues& calls,
               supervisor_table& supervisors)
      : job_(job), logs_(logs), calls_(calls), supervisors_(supervisors) {}

  /// The live actors that have names. Each name pins its actor.
  std::map<std::string, actor_id> names;

  /// Starts the next incarnation. It only replays if lost products need that, and else it serves.
  void start(object_record& object);
  /// Finds a node for its constructor, once that has its inputs.
  void schedule(object_record& object, std::optional<node_index> target = {});
  /// For a first incarnation that its spawner's worker has started.
  static void adopt(actor_record& actor, node_index host);
  static input_need need_of(const actor_record& actor) {
    return actor.plan().state == recover::none ? input_need::any_copy : input_need::recoverable;
  }
  /// Its node has handed back its constructor. False if the incarnation has ended at that.
  bool unplace(object_record& object);
  void constructed(object_record& object, protocol::value_ptr result, bool unrepeatable = false);
  void replayed(object_record& object);

  /// Ends the present incarnation, at once if no node has it.
  void shut_down(object_record& object, shutdown_mode mode);
  /// Ends an incarnation that cannot be trusted, and the actor too unless this one only replays.
  void abandon(object_record& object, const protocol::failure& cause);
  /// Stops an incarnation that has gone another way. `how` continues a sentence about its work.
  void diverged(object_record& object, const std::string& how);
  /// Cuts short the call or constructor that is under way, and brings the actor back without it.
  void roll_back(object_record& object, rollback why);
  void ended(object_record& object, protocol::actor_ended news);
  /// Ends an incarnation whose constructor cannot run.
  void fail(object_record& object, const protocol::value_ptr& cause) {
    ended(object, {object.id, protocol::ending::unable, failure_in(*cause)});
  }

  /// Ends the actor for good. It has no incarnation just now.
  void end_actor(object_record& object, const protocol::value_ptr& death,
                 protocol::exit_kind how = protocol::exit_kind::obeyed, bool excused = false);
  /// Ends the actor for good, after shutting down its incarnation if it has one.
  void end_actor_now(object_record& object, const protocol::value_ptr& death, shutdown_mode mode);
  void end_if_drained(object_record& object);
  /// For an actor that has died: has it replay if lost products need that, or else lets it go.
  void replay_or_finish(object_record& object);

private:
  void replay(object_record& object);
  void serve(object_record& object);
  void suspend(object_record& object);
  void finish_rollback(object_record& object);
  void record_serving(actor_record& actor);
  void end_reservation(actor_record& actor);
  bool end_if_final(object_record& object, const protocol::actor_ended& news,
                    const object_record* call);

  durable_layer& job_;
  actor_logs& logs_;
  call_queues& calls_;
  supervisor_table& supervisors_;
  exit_judge judge_{job_, logs_, calls_};
};

} // namespace troupe::lineage
