#pragma once

#include <map>

#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

/// The two things that deferred work can wait for: a time, and another object.
class deferrals {
public:
  explicit deferrals(task_layer& job) : job_(job) {}

  /// Alarms for one instant ring in the order that they were set.
  void set_alarm(task_id id, instant due);
  /// Sets it for the delay in the work's terms, if there is any.
  void start_clock(const object_record& object);
  void clear_alarm(task_id id);
  std::optional<instant> alarm_of(task_id id) const;
  std::optional<instant> next_alarm() const;
  /// Clears the next alarm that is due, and gives its work. Null if none is.
  object_record* take_due();

  /// The work hears when the other settles, or is copied, lost or rebuilt.
  void wait_for(const object_record& waiting, object_record& other);
  void end(object_record& object, protocol::value_ptr outcome);
  void fail(object_record& object, protocol::failure_kind kind, std::string text);

private:
  using schedule = std::multimap<instant, task_id>;

  task_layer& job_;
  schedule alarms_;
  id_map<schedule::iterator> places_;
};

} // namespace troupe::lineage
