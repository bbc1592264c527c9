#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <troupe/detail/handle.hpp>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "protocol/task.hpp"
#include "protocol/worker_setup.hpp"
#include "worker/backlog.hpp"
#include "worker/waiter.hpp"
#include "worker/watch.hpp"

namespace troupe::worker {

struct hosted_actor;

/// When the refs that code drops are kept until its end has been reported, so that the tracker
/// hears of a rerun before it frees what the rerun needs.
enum class linger : std::uint8_t { never, while_unwinding, always };

/// Something outside the job that counts only if the task or method that did it does.
class call_effect {
public:
  virtual ~call_effect() = default;
  /// Comes once that has returned or thrown, before its result leaves. It may throw.
  virtual void settle(bool counts) = 0;
};

/// What is left of a run that waits in `co_await`.
class suspended_run {
public:
  virtual ~suspended_run() = default;
};

/// What few runs have, and all of it is theirs until they end.
struct belongings {
  /// It has met an error that its earlier run did not, and so is muted.
  protocol::value_ptr storage_error{};
  std::vector<detail::handle> lingering{};
  /// Where its `chdir` has taken it, if anywhere.
  descriptor directory{};
  std::string directory_path{};
  std::vector<std::shared_ptr<call_effect>> effects{};

  bool has_any() const {
    return storage_error || !lingering.empty() || directory || !effects.empty();
  }
};

/// The task or actor that a thread is running. Across a `co_await`, a task keeps only what
/// `parked_task` does.
struct context : belongings {
  /// Its parent is the task or actor itself.
  id_source children;
  /// The tracker records its steps, as it may be run again.
  bool journaled = false;
  /// The steps up to this one may have been taken before, which only the tracker can tell.
  std::uint64_t recorded = 0;
  /// It is replaying a finished call, and so has diverged if it passes `recorded`.
  bool confined = false;
  /// An earlier run got to its end, so this one must meet no new trouble.
  bool finished_before = false;
  /// Its outcome will be thrown away, so nothing that it submits may leave this process.
  std::atomic<bool> muted = false;
  linger dropped_refs = linger::never;

  std::uint32_t depth = 0;
  /// The task, constructor or call that it is in.
  task_id call{};
  const protocol::task_spec* spec = nullptr;
  int attempt = 0;
  /// For a call that is watched.
  call_watch* watch = nullptr;
  /// The call has asked `replaying()`, and so has chosen to be replayed.
  bool expects_replay = false;
  /// All that it has seen is known to be with the tracker.
  bool committed = false;
  /// The tracker knows that this run has used a service outside the job.
  bool has_left_job = false;
  /// This call has taken it to its `directory`.
  bool has_moved = false;
  /// Set while it is in a coroutine.
  std::unique_ptr<suspended_run> coroutine{};
  /// For an actor.
  const std::type_info* actor_type = nullptr;
  hosted_actor* hosted = nullptr;
  /// For a durable one, whose results and checkpoints leave the job: as `address::bytes`.
  std::unique_ptr<const std::string> durable{};
  /// For a rank.
  object_id gang{};
  int generation = 0;
  /// In a task of `map`: the index of the item that it is at.
  std::optional<std::uint64_t> item{};
  bool replaying = false;
  bool is_actor = false;
  /// It is durable and keeps its state, so its steps are `held_steps`.
  bool holds_steps = false;
  /// Its plain children may queue in this process.
  bool may_queue = false;
  bool exit_requested = false;
  /// For an actor: its backlog was over budget when it last submitted.
  bool overdrawn = false;
  /// For an actor: it is being retired.
  std::atomic<bool> cancelled = false;
  /// The kernel's id of the thread that runs it.
  std::atomic<int> thread = 0;

  // Guarded by the client's lock.
  waiter* waiting = nullptr;
  /// The address of the user's lock on which it last slept, and whether that has cost it its CPU.
  std::uintptr_t awaited_lock = 0;
  bool waits_for_lock = false;
  /// The child that is running on this one's thread.
  task_id inline_child{};
  /// The task or actor on whose thread this one is running.
  context* inline_parent = nullptr;
  /// For an actor that has submitted anything.
  std::shared_ptr<backlog> submitted{};
  protocol::blame_page::slot* slot = nullptr;

  /// A method that has seen this is no longer doing what its replay would.
  bool notice_cancel() {
    const bool seen = cancelled;
    if (seen && is_actor)
      muted = true;
    return seen;
  }

  void mark(protocol::blame_page::activity doing) const {
    if (slot != nullptr)
      std::atomic_ref(slot->doing).store(doing, std::memory_order_relaxed);
  }

  bool keeps_dropped_refs() const {
    return dropped_refs == linger::always || (is_actor && muted) ||
           (dropped_refs == linger::while_unwinding && std::uncaught_exceptions() > 0);
  }
};

/// Set before any thread starts.
inline bool is_worker_process = false;

/// Null in the driver, and on threads that user code starts.
inline thread_local context* current_context = nullptr;
/// Set on the thread of a resumable job's `main`. It only numbers the steps.
inline thread_local context* main_context = nullptr;

/// Whose steps the calling thread takes, if anybody's.
inline context* stepping_context() {
  return current_context != nullptr ? current_context : main_context;
}

/// For user code that is not run again, so that its steps are not recorded: saving, loading,
/// destroying, and the inside of `once`.
class unrecorded_scope {
public:
  explicit unrecorded_scope(context& running)
      : running_(running),
        children_(std::exchange(running.children, id_source::unique(running.children.parent()))),
        journaled_(std::exchange(running.journaled, false)),
        watch_(std::exchange(running.watch, nullptr)),
        outer_(std::exchange(current_context, &running != main_context ? &running : nullptr)) {}
  unrecorded_scope(const unrecorded_scope&) = delete;
  unrecorded_scope& operator=(const unrecorded_scope&) = delete;
  ~unrecorded_scope() {
    running_.children = children_;
    running_.journaled = journaled_;
    running_.watch = watch_;
    current_context = outer_;
  }

private:
  context& running_;
  id_source children_;
  bool journaled_;
  call_watch* watch_;
  context* outer_;
};

/// The same if the caller is a resumable job's `main`, and otherwise nothing.
class unrecorded_main {
public:
  unrecorded_main() {
    if (main_context != nullptr && stepping_context() == main_context)
      scope_.emplace(*main_context);
  }

private:
  std::optional<unrecorded_scope> scope_;
};

/// While it lives, what the thread does is not on behalf of its task or actor.
class no_context {
public:
  no_context() = default;
  no_context(const no_context&) = delete;
  no_context& operator=(const no_context&) = delete;
  ~no_context() { current_context = before_; }

private:
  context* before_ = std::exchange(current_context, nullptr);
};

} // namespace troupe::worker
