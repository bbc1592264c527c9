#pragma once

#include <span>

#include "scheduler/local_work.hpp"

namespace troupe::scheduler {

/// List scheduling for a narrow graph of brief tasks. A task whose missing inputs will all be
/// posted is sent **early**, to the worker that could start it first. That worker reads their
/// slots, so no step of the graph waits for the node.
class graph_planner {
public:
  struct taker {
    client* worker;
    /// The most tasks that it may have.
    std::uint64_t window;
  };

  graph_planner(local_work& work, object_cache& cache, lender& loans)
      : work_(work), cache_(cache), loans_(loans) {}

  /// With `has_idle_cpu`, a task that would queue behind another is left until it is ready.
  void plan(job& owner, std::span<const taker> takers, bool has_idle_cpu);

private:
  bool can_go_early(const job& owner, const task& waiting) const;

  local_work& work_;
  object_cache& cache_;
  lender& loans_;
};

} // namespace troupe::scheduler
