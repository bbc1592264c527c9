#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <vector>

#include "core/id_table.hpp"
#include "core/invariant.hpp"
#include "core/pool.hpp"
#include "protocol/records.hpp"
#include "scheduler/claim.hpp"
#include "store/result_slot.hpp"

namespace troupe::scheduler {

/// How work uses a worker process.
enum class worker_use : std::uint8_t {
  /// Tasks queue up in a process, and a blocked one leaves it to the next.
  shared_tasks,
  lone_task,
  shared_actors,
  lone_actor,
};

/// Tasks of one shape can stand in for each other.
struct shape {
  worker_use use = worker_use::shared_tasks;
  resources needs{};
  /// They asked for this node, so no other may take them.
  bool pinned = false;
  /// They may use what is reserved for their job.
  bool entitled = false;
  /// The allocation that they draw on, for as long as the node has a share of it.
  object_id share{};
  /// Each needs a new process.
  bool isolated = false;
  /// The sign of their priorities.
  int tier = 0;

  friend bool operator==(const shape&, const shape&) = default;
};

enum class task_state : std::uint8_t { waiting, fetching, ready, dispatched };

class ready_queue;

/// Where a task that is with a worker may post its result.
struct posting final : pooled<posting> {
  store::block_ptr page;
  store::block_address address = 0;
  store::result_slot* slot = nullptr;
  /// When it should end, by its job's plan.
  std::uint64_t planned_end = 0;
  /// It was sent ahead of its inputs.
  bool is_early = false;

  bool is_posted() const { return slot->now() == store::result_slot::stage::posted; }
};

/// A task or actor constructor that belongs to this node.
struct task final : pooled<task> {
  protocol::task_spec spec;
  /// Null where a value has yet to come.
  std::vector<protocol::value_ptr> inputs;
  /// Values, or while fetching copies, that have yet to come.
  std::uint32_t missing = 0;
  int attempt = 0;
  protocol::rerun_ptr again;
  link_id worker{};
  /// Its turn: by priority, and then in order of arrival.
  std::uint64_t sequence = 0;
  ready_queue* queue = nullptr;
  protocol::value_ptr abort_cause;
  std::unique_ptr<posting> post;
  bool alone = false;
  /// It may use what is reserved for its job.
  bool entitled = false;
  /// A blocked task waits for it.
  bool urgent = false;
  /// A worker has handed it back, so it is not queued behind its input's maker again.
  bool bounced = false;
  /// It has taken a step or waited long, so its rerun is the tracker's business even if it had
  /// finished.
  bool has_steps = false;

  /// Its worker's word on it is final, and any task's CPU will do for it.
  bool is_plain() const {
    return spec.kind == protocol::task_kind::function && !spec.settings && spec.priority == 0 &&
           !again && !alone && !abort_cause;
  }

  task_state state() const { return state_; }
  bool is_with(link_id link) const { return state_ == task_state::dispatched && worker == link; }
  void enter(task_state next) {
    invariant(state_ == task_state::waiting, "a task is in one place at a time");
    state_ = next;
  }
  /// Gives the state that it has left, and is `waiting` again.
  task_state leave() { return std::exchange(state_, task_state::waiting); }

private:
  task_state state_ = task_state::waiting;
};

using task_table = id_table<std::unique_ptr<task>>;

/// One job's ready tasks of one shape: urgent ones first, then by priority, then the deepest, so
/// that recursion unwinds before it widens, and otherwise in order of arrival.
class ready_queue {
public:
  ready_queue(shape kind, const task_table& tasks) : kind_(std::move(kind)), tasks_(tasks) {}

  claim starving;

  const shape& kind() const { return kind_; }
  std::size_t size() const { return size_; }

  /// A task that has had a turn already goes back to the front.
  void push(task& ready, bool in_front);
  /// Call once a queued task has become urgent.
  void promote(const task& urgent);
  void remove(task& queued);

  /// Null if there is none.
  task* front();
  /// The task that would run last, and so the best one to give away.
  task* back();

private:
  /// A priority and a depth.
  using rank = std::pair<int, std::uint32_t>;
  static constexpr rank urgent_rank{std::numeric_limits<int>::max(), 0};

  task* member(task_id id) const;

  shape kind_;
  const task_table& tasks_;
  /// Removal leaves an id behind, to be skipped when it reaches an end.
  std::map<rank, std::deque<task_id>, std::greater<>> ranks_;
  std::size_t size_ = 0;
};

} // namespace troupe::scheduler
