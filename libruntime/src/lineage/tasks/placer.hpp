#pragma once

#include "lineage/objects/copy_manager.hpp"

namespace troupe::lineage {

/// What a stored input must be before the work that takes it can start.
enum class input_need : std::uint8_t {
  any_copy,
  /// An actor's recovery must not rest on something that one lost node could take away for good.
  recoverable,
  /// The driver sends its bytes to the head.
  on_driver,
};

/// Has work wait for its inputs, and finds it a node. Where work cannot go on, it gives the error
/// that the caller is to fail it with.
class placer {
public:
  struct outcome {
    /// With neither a node nor an error, the work has joined `unplaced`.
    std::optional<node_index> node{};
    protocol::value_ptr error{};
  };

  explicit placer(object_layer& job) : job_(job) {}

  /// Work that no live node fits, oldest first. Some of it may have moved on since.
  std::vector<task_id> unplaced;
  /// Null unless it is still waiting for a node.
  object_record* find_unplaced(task_id id) const;

  /// Checks the work's options against the cluster, unless `any_size`, and then awaits its inputs.
  protocol::value_ptr prepare(object_record& object, input_need need, bool any_size = false);
  /// Sets `missing`, and sees to it that those inputs come.
  protocol::value_ptr await_inputs(object_record& object, input_need need);
  /// Looks again at an input that it is waiting for.
  protocol::value_ptr check_input(object_record& object, object_record& input, input_need need);
  /// The values to send with it. A bulky one is null, and its node fetches that once for all.
  std::vector<protocol::value_ptr> inputs_of(const task_record& task) const;

  outcome place(object_record& object, std::optional<node_index> target);
  /// Ends its attempt on a node, if it has one.
  void take_back(object_record& object);

private:
  bool lacks(object_record& input, input_need need);

  object_layer& job_;
  std::set<std::string> unknown_nodes_;
};

} // namespace troupe::lineage
