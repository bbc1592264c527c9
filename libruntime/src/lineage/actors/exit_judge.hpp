#pragma once

#include "lineage/actors/actor_logs.hpp"
#include "lineage/actors/call_queues.hpp"

namespace troupe::lineage {

/// Decides who is to blame for the end of an incarnation, and so what its supervisor is told.
class exit_judge {
public:
  exit_judge(task_layer& job, actor_logs& logs, call_queues& calls)
      : job_(job), logs_(logs), calls_(calls) {}

  /// Adds what only the tracker knows to a node's news, and writes that into the history. Call it
  /// before the actor goes down.
  void complete(object_record& object, protocol::actor_ended& news);
  /// Whether it is loading a checkpoint.
  static bool is_restoring(const object_record& object);

  /// `call` is the one that was under way, or null. It fails if the actor does not keep its state,
  /// or if it has now crashed twice.
  protocol::exit_kind judge(actor_record& actor, const protocol::actor_ended& news,
                            object_record* call, bool was_idle);
  /// Gives up on its products, unless it has ended by chance.
  void judge_replay_only(actor_record& actor, const protocol::actor_ended& news, bool was_asked);

private:
  /// Whether its lack of room may yet pass, and so counts against no budget.
  bool is_shortage_new(actor_record& actor) const;
  protocol::exit_kind lose_state(actor_record& actor, const protocol::actor_ended& news,
                                 object_record* call);
  protocol::exit_kind judge_crash(actor_record& actor, const protocol::actor_ended& news,
                                  object_record* call, bool was_idle);

  task_layer& job_;
  actor_logs& logs_;
  call_queues& calls_;
};

} // namespace troupe::lineage
