#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Hands each event about a piece of work to the part that owns that work, which depends on whether
/// it is a task, a call or an actor's constructor.
class work_router {
public:
  explicit work_router(actor_layer& job) : job_(job) {}

  void schedule(object_record& object, std::optional<node_index> target = {});
  void fail(object_record& object, protocol::value_ptr cause);
  /// Fails it, or if a node has it, has that node decide between its result and `cause`.
  void abort(object_record& object, const protocol::failure& cause);
  void cancel(const requester<bool>& by, task_id id);
  /// As `cancel`, with nobody to tell.
  void withdraw(task_id id);
  /// Ends a step, and stops its taker if that has diverged.
  void end_step(const open_step& step);
  void input_changed(object_record& input);

  void on(node_index from, protocol::finished&& record);
  void on(node_index from, protocol::interrupted&& record);
  void on(node_index from, protocol::surrendered&& record);
  void on(node_index from, protocol::crowded_out&& record);
  /// Forgets all that the node has held, and has its work start again elsewhere.
  void node_lost(node_index node);

  void place_unplaced();
  /// Fails the work that has waited too long for a node.
  void expire_unplaced();

private:
  /// It, or the work that it stands for. Null if it is too late for that.
  object_record* find_cancellable(task_id id) const;

  actor_layer& job_;
};

} // namespace troupe::lineage
