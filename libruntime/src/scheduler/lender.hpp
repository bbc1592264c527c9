#pragma once

#include "scheduler/node_context.hpp"

namespace troupe::scheduler {

/// Lends a task what it would otherwise have to ask for: the blocks of its stored inputs, and the
/// slots of its own result and of inputs that are yet to be made. None of that is reused while the
/// task's process could touch it.
class lender {
public:
  explicit lender(node_context& node) : node_(node) {}

  /// For a task that is about to be sent. `planned_start` is set if it goes early. May give null.
  std::shared_ptr<const protocol::task_loan> lend(client& worker, task& chosen,
                                                  std::optional<std::uint64_t> planned_start);
  /// A task that follows another in its worker reads that one's stored result where it was written.
  void lend_to_followers(client& worker, const protocol::done& made);
  static void take_back(client& worker, task& leaving);

  /// Gives a plain task a slot, if few enough others wait for it and the store has room.
  bool give_slot(job& owner, task& maker);

private:
  bool wants_slot(const client& worker, const task& ready) const;
  /// Null if the task is to ask for it.
  store::block_ptr block_of(job& owner, object_id id, const protocol::value& contents);

  node_context& node_;
};

} // namespace troupe::scheduler
