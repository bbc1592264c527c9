#pragma once

#include "lineage/actors/incarnations.hpp"

namespace troupe::lineage {

/// The job's actors as others see them: it makes them, takes their calls, and carries out their
/// supervisors' orders. It owns the other parts of its folder.
class actor_manager {
  durable_layer& job_;

public:
  explicit actor_manager(durable_layer& job) : job_(job) {}

  actor_logs logs{job_};
  call_queues calls{job_};
  supervisor_table supervisors{job_, calls};
  incarnations lives{job_, logs, calls, supervisors};

  /// Makes an actor of an object whose task is a constructor.
  /// A worker starts only actors that have no name and no supervisor.
  void create(object_record& object, std::optional<node_index> started_on = {});
  void warn_if_unrecoverable(const protocol::task_spec& constructor);
  /// Whether anybody waits for an actor that is restarting.
  bool is_awaited(const object_record& object) const;

  /// Queues or refuses a call to an actor or a supervisor of this job.
  void order_call(object_record& call);
  input_need need_of(const protocol::task_spec& call) const;
  void release_calls(actor_id id, object_id caller);
  void call_finished(node_index from, object_record& call, protocol::finished&& record);
  void checkpointed(actor_record& actor, const protocol::checkpointed& record);
  void warn_of(actor_record& actor, const protocol::slow_saves& news);
  void on(protocol::child_order&& record);
  void on(protocol::observed&& record);
  /// Has its actor make a lost product again.
  void rebuild(object_record& product);

private:
  std::shared_ptr<const protocol::task_settings> last_settings_;
  std::set<std::string> unrecoverable_types_;
};

struct actor_layer : durable_layer {
  using durable_layer::durable_layer;
  actor_manager actors{*this};
};

} // namespace troupe::lineage
