#pragma once

#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

/// What the tracker keeps of each actor's past: its checkpoints, the calls since, and its products,
/// which are the stored objects that only a replay of those calls could make again.
class actor_logs {
public:
  explicit actor_logs(task_layer& job) : job_(job) {}

  /// Starts its log at its constructor, or else at the given segment.
  void open(actor_record& actor, std::optional<segment> first = {});
  /// For a resumable job's record: the segments that its state or a product needs.
  std::vector<stored_segment> save(actor_record& actor, stream_table& record) const;
  void restore(actor_record& actor, const std::vector<stored_segment>& stored);
  /// Call before the record of an actor is erased.
  void forget(const actor_record& actor) { open_ -= actor.log.empty() ? 0 : 1; }

  void log_call(node_index from, object_record& call, const protocol::finished& record);
  static void add_product(object_record& maker, object_record& product, call_log::number segment);
  void add_checkpoint(actor_record& actor, const protocol::checkpointed& record);
  void trim(actor_record& actor);
  /// Leaves out of all replays the steps that the actor has taken since its last call.
  void skip_steps(actor_record& actor);

  /// Has its next constructor be told nothing of what the last one was.
  void restart_constructor(actor_record& actor);
  /// Pins what an incarnation that starts at that segment will use.
  void pin(actor_record& actor, call_log::number from);
  /// Marks the checkpoint that it has tried as unusable. False if there is none further back.
  bool fall_back(actor_record& actor, const protocol::failure& cause);
  /// An actor that serves starts from its newest checkpoint. This gives the replay that makes what
  /// came before that, or before its death, if any such product is lost and wanted.
  std::optional<replay_plan> plan_rebuild(actor_record& actor);
  /// Marks the lost products that its `replay` is to make.
  void owe_products(actor_record& actor);
  /// Gives up on the owed products of its finished calls.
  void write_off(actor_record& actor, const protocol::failure& why);

private:
  void add_need(call_log& log, object_id id);

  task_layer& job_;
  /// How many actors have a log.
  std::uint64_t open_ = 0;
};

} // namespace troupe::lineage
