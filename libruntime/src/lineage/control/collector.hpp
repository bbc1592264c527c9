#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Frees the records that nobody uses. One that a rebuild or a replay might need stays dormant.
/// Lineage has cycles (a task's journal names a child whose input the task put), so dormant records
/// are freed by a sweep that traces from the live ones, and that also keeps lineage in its budget.
class collector {
public:
  explicit collector(actor_layer& job) : job_(job) {}

  /// For a record that has been found `unused`, and is no live actor.
  void collect(object_record& object);

  /// Frees one that is unused or dormant, whatever lineage names it.
  void erase(object_record& object);

  /// Something has happened that may have left a dormant record unreachable.
  void note_change() { changed_ = true; }
  /// Both triggers keep the time spent on sweeps in proportion to other work.
  bool is_heavy() const;
  bool is_due() const;
  /// Call it with the work lists drained.
  void sweep();
  /// Lists the tasks that nobody held when they became orphans.
  void find_orphans();

private:
  /// The memory of dormant records, and the size of the copies that they keep.
  struct weight {
    std::uint64_t heap = 0;
    std::uint64_t stored = 0;
  };

  /// Over all records, so that these take a small share of the time.
  instant::duration pause_between_passes() const;
  weight trace(object_record& root);

  actor_layer& job_;
  std::uint32_t sweeps_ = 0;
  bool changed_ = false;
  instant last_sweep_{};
  instant last_search_{};
  /// The bytes that the last sweep left dormant, and those that have become so since.
  std::uint64_t old_bytes_ = 0;
  std::uint64_t new_bytes_ = 0;
};

} // namespace troupe::lineage
