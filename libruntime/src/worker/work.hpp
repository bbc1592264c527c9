/// A task in a worker, as it runs and as it waits in `co_await`.
#pragma once

#include <optional>

#include "core/pool.hpp"
#include "core/time.hpp"
#include "protocol/records.hpp"
#include "worker/context.hpp"
#include "worker/thread_origin.hpp"

namespace troupe::worker {

struct work {
  protocol::run_task order;
  /// This worker's own task submitted it.
  bool kept = false;
  /// It lacks one input: the result of the task in front.
  bool follows = false;
  /// It was sent ahead of inputs that will be posted in slots.
  bool is_early = false;
  /// Its place among the tasks that the node has sent.
  std::uint64_t arrival = 0;
  /// As `client::dealings`, when it started.
  std::uint64_t dealings_before = 0;
  /// When it was cancelled, if it had started by then.
  std::optional<instant> cancelled_at;
  context running;
  std::uint64_t run_serial = 0;

  /// Gives its context all that follows from its order.
  void prepare_context();
};

/// What is kept of a `work` while its coroutine waits, which is an eighth of it.
class parked_task final : public pooled<parked_task> {
public:
  explicit parked_task(work& waiting);

  /// Once only, into a `work` that is new.
  void restore(task_id id, work& resumed);

  bool is_cancelled() const { return cancelled_; }
  void cancel(bool mutes) {
    cancelled_ = true;
    muted_ = muted_ || mutes;
  }
  thread_origin origin(task_id id) const { return {id, id, attempt_, run_serial_}; }

private:
  std::shared_ptr<const protocol::task_settings> settings_;
  protocol::rerun_ptr again_;
  std::unique_ptr<suspended_run> coroutine_;
  /// Null if it has none.
  std::unique_ptr<belongings> belongings_;
  protocol::blame_page::slot* slot_;
  std::uint64_t step_;
  std::uint64_t run_serial_;
  function_id function_;
  std::uint32_t depth_;
  int attempt_;
  bool kept_;
  bool has_left_job_;
  bool cancelled_;
  bool muted_;
};

} // namespace troupe::worker
