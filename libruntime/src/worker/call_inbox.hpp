#pragma once

#include <memory>
#include <optional>

#include "core/linked_list.hpp"
#include "core/pool.hpp"
#include "protocol/records.hpp"
#include "worker/backlog.hpp"

namespace troupe::worker {

struct actor_changes;

/// A call or constructor in its actor's worker.
struct local_call final : pooled<local_call> {
  explicit local_call(protocol::run_task&& given) : order(std::move(given)) {}

  protocol::run_task order;
  list_hook in_inbox;
  /// It is the last of those that came together.
  bool ends_batch = false;

  // The rest is for one that an actor of this worker has started here, until the tracker is told.
  list_hook in_commit;
  /// The call before it in its mailbox.
  task_id behind{};
  /// Set for as long as the call that made it is running, and so might be rerun.
  actor_changes* caller = nullptr;
  list_hook in_caller;
  /// Set if it has no ref, and so has yet to count in this backlog.
  std::shared_ptr<backlog> payer;
  /// Set once it has finished, if it is a constructor.
  std::optional<protocol::timing> took;

  bool is_unsent() const { return in_commit.is_linked(); }
};

/// The order of one incarnation's calls, from the tracker and from its own worker. A call stays at
/// the front until it has finished.
class call_inbox {
public:
  /// Whether the tracker lets direct calls follow the last one.
  bool is_open = false;

  call_inbox() = default;
  call_inbox(const call_inbox&) = delete;
  call_inbox& operator=(const call_inbox&) = delete;
  ~call_inbox() { calls_.clear_and_dispose(std::default_delete<local_call>()); }

  bool empty() const { return calls_.empty(); }
  local_call& front() { return calls_.front(); }
  local_call& back() { return calls_.back(); }

  /// Whether nothing but the constructor is ahead of it.
  bool is_next(task_id call) const {
    auto next = calls_.begin();
    if (next != calls_.end() && next->order.spec.kind == protocol::task_kind::construct)
      ++next;
    return next != calls_.end() && next->order.spec.id == call;
  }

  local_call& add(protocol::run_task&& order) {
    calls_.push_back(*new local_call(std::move(order)));
    auto& added = back();
    added.behind = last_;
    if (added.order.spec.id != task_id{})
      last_ = added.order.spec.id;
    is_open = added.order.came != protocol::delivery::closing;
    return added;
  }

  std::unique_ptr<local_call> pop() {
    std::unique_ptr<local_call> first(&front());
    calls_.pop_front();
    return first;
  }

private:
  linked_list<local_call, &local_call::in_inbox> calls_;
  task_id last_{};
};

} // namespace troupe::worker
