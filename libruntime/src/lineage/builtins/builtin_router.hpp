#pragma once

#include "lineage/builtins/promises.hpp"
#include "lineage/builtins/streams.hpp"
#include "lineage/builtins/triggers.hpp"

namespace troupe::lineage {

/// Hands each event about deferred work to the part that owns it. Such work is a step of its parent
/// like any task, but lives in the tracker, where no fault can interrupt or repeat it.
class builtin_router {
  task_layer& job_;
  deferrals waits_{job_};

public:
  explicit builtin_router(task_layer& job) : job_(job) {}

  triggers calls{job_, waits_};
  promises results{job_, waits_};
  streams logs{job_, waits_};
  /// A work list, which the tracker drains: work to cancel if it can be.
  std::vector<task_id> withdrawn;

  void start(object_record& object);
  /// Starts one whose terms have a delay, with what `schedule_of` gave in an earlier tracker.
  void resume(object_record& object, instant due, std::uint64_t beats);
  /// For a stream or channel that an earlier run of the job has stored.
  void restore(object_id id, const stored_stream& stored);
  /// When its alarm is due, and how many calls it has finished if it repeats.
  std::pair<std::optional<instant>, std::uint64_t> schedule_of(task_id id) const;
  /// Something that it waits for has changed.
  void advance(object_record& object);
  void end(object_record& object, protocol::value_ptr outcome);
  /// Ends a passive one that nobody holds. A rerun of its parent makes it anew.
  void abandon(object_record& object);
  /// An object that no function has made is no longer in use.
  void collected(const object_record& object);

  std::optional<instant> next_alarm() const { return waits_.next_alarm(); }
  /// Rings a bounded number of those that are due.
  void ring_alarms();

  /// The unfinished work that it stands for, and whose cancellation is its own. Or null.
  object_record* work_behind(const object_record& object) const;
  /// It relies on what it awaits unless it may end by itself.
  protocol::object_status status_of(const object_record& object) const;

private:
  /// The promise or channel that each key is for.
  id_map<object_id> keys_;
};

struct builtin_layer : task_layer {
  using task_layer::task_layer;
  builtin_router builtins{*this};
};

} // namespace troupe::lineage
