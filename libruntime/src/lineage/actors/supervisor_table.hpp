#pragma once

#include "lineage/actors/call_queues.hpp"

namespace troupe::lineage {

/// The job's supervisors as objects, and what they are told of their children. The supervisors
/// themselves are actors beside the tracker.
class supervisor_table {
public:
  supervisor_table(task_layer& job, call_queues& calls) : job_(job), calls_(calls) {}

  protocol::outbox<protocol::to_supervisors> out;

  /// Actors and supervisors are numbered together, in the order that they were made.
  std::uint64_t last_number = 0;

  void create(object_record& object);
  /// For a resumable job's record.
  const stored_supervisor& to_store(actor_id id) const { return records_.at(id); }
  void restore(object_record& object, const stored_supervisor& stored);
  bool contains(actor_id id) const { return records_.contains(id); }
  /// `call` is a `stop` of a supervisor, and ends once that supervisor has.
  void stop(object_record& call);
  void on(protocol::supervisor_ended&& record);
  void forget(actor_id id) { records_.erase(id); }
  /// Why it has ended, to continue a sentence after "as". Nothing if it lives, or is the root.
  std::optional<std::string> end_of(actor_id id) const;

  /// Tells a new actor's supervisor of it. The root hears of a child only once that exits.
  void add_child(object_record& object);
  /// `excused` is as in `child_exited`.
  void report_exit(actor_record& actor, protocol::exit_kind how, const protocol::failure& cause,
                   bool excused = false);
  /// Asks for the order to start a suspended actor. For a dead actor, it asks the root.
  void report_suspension(const actor_record& actor);

private:
  struct record : stored_supervisor {
    std::vector<task_id> stops;
  };

  task_layer& job_;
  call_queues& calls_;
  std::map<actor_id, record> records_;
};

inline protocol::family family_of(const protocol::task_spec& child) {
  return {settings_of(child).plan.supervisor, child.id, settings_of(child).plan.restarts};
}

} // namespace troupe::lineage
