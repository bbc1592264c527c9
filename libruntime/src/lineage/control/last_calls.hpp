#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Lets actors finish the calls that they were sent before their job's end, and the calls that
/// those make. A method may run for ever, and actors may call each other for ever, so each has its
/// bound.
class last_calls {
public:
  explicit last_calls(actor_layer& job) : job_(job) {}

  /// Call it with the work lists drained, until it is true.
  bool are_over();

private:
  actor_layer& job_;
  instant began_ = job_.now;
  instant checked_ = job_.now;
  /// Each round takes the calls that are unfinished once those of the last have ended.
  int rounds_ = 0;
  std::vector<task_id> awaited_;
  std::size_t awaited_at_check_ = 0;
};

} // namespace troupe::lineage
