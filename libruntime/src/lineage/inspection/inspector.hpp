#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// What only nodes and their clients know.
struct survey_result {
  std::map<task_id, protocol::activity> started{};
  std::map<node_index, std::vector<protocol::queue_report>> queues{};
  /// Every node and client has answered.
  bool complete = false;
};

/// Says what each task, actor and object is waiting for. It reads the layers below, once their work
/// lists are drained, and changes nothing.
class inspector {
public:
  explicit inspector(const actor_layer& job) : job_(job) {}

  protocol::wait_report report(const protocol::inquiry& about, const survey_result& found) const;
  /// A zero id stands for the driver.
  protocol::object_status status_of(object_id id, const survey_result& found) const;
  /// What an unfinished task waits for, as far as the tracker knows. It has no `state` if the task
  /// is with a node or a durable actor.
  protocol::object_status blocker_of(const object_record& object) const;
  /// Whether the job has no work queued that it could get on with.
  bool is_stalled() const;
  /// Whether it is a call, or a task of the driver's own, that the job's end would cut short.
  bool is_unfinished(const object_record& object) const;
  /// All such that run the user's code.
  std::vector<const protocol::task_spec*> unfinished() const;
  /// A warning of those, or nothing.
  std::string describe_unfinished() const;

private:
  protocol::object_status status_of_task(const object_record& object,
                                         const survey_result& found) const;
  protocol::object_status status_of_actor(const actor_record& actor) const;
  protocol::object_status status_of_value(const object_record& object) const;
  /// Zero if nothing unfinished or alive has that name.
  object_id find_named(const std::string& name, const survey_result& found) const;

  const actor_layer& job_;
};

} // namespace troupe::lineage
