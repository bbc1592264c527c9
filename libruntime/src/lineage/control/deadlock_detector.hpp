#pragma once

#include <boost/container/small_vector.hpp>

#include "core/id_table.hpp"
#include "core/wait_graph.hpp"
#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Finds cycles of waits, and fails one member of each.
///
/// Workers report the waits that last, and the tracker knows what is queued behind what. A report
/// may be old, but it holds until something that it names ends. So if nothing in a set can end
/// before something else in it has, none ever will.
class deadlock_detector {
public:
  explicit deadlock_detector(actor_layer& job) : job_(job) {}

  void on(node_index, protocol::long_wait&& record);
  /// The registry has found a cycle among durable actors.
  void on(const protocol::break_deadlock& record);
  /// Call it with the work lists drained.
  void tick();

private:
  /// A `long_wait`, in less room.
  struct wait_report final : pooled<wait_report> {
    int attempt = 0;
    std::uint32_t needed = 0;
    boost::container::small_vector<object_id, 1> awaits;
  };

  /// The GPUs and custom resources of one node that waiting tasks and calls hold.
  struct holdings {
    resources amount;
    std::vector<std::pair<task_id, resources>> holders;
  };

  /// Nothing if it may end by itself.
  std::optional<wait_for> wait_of(object_id id) const;
  std::optional<wait_for> wait_in_queue(const object_record& call) const;
  std::optional<wait_for> wait_for_devices(const task_record& task) const;
  const wait_report* report_on(const object_record& object) const;
  /// Whether its wait is over, or it may yet be cancelled for the sake of a task above it.
  bool may_let_go(const object_record& waiter, const wait_report& report) const;
  void count_holdings();
  wait_graph graph() const;
  /// Whether that member of a cycle is in it for want of a GPU or custom resource.
  bool is_starved(object_id id) const;
  void break_cycles(const std::vector<std::vector<object_id>>& cycles);
  void break_cycle(std::vector<object_id> cycle);
  /// Tells of each durable actor here that waits only for calls to durable actors.
  void report_blocked_calls(wait_graph waits);

  actor_layer& job_;
  id_table<std::unique_ptr<wait_report>> reports_;
  /// By the node's name, as of this tick.
  std::map<std::string, holdings> holdings_;
  /// Since when each task has been in a cycle for want of those.
  id_map<instant> starved_;
  instant next_check_{};
};

} // namespace troupe::lineage
