/// Tasks, values and failures: what all the other records are about.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <troupe/options.hpp>

#include "core/functions.hpp"
#include "core/ids.hpp"
#include "core/resources.hpp"

namespace troupe::protocol {

enum class task_kind : std::uint8_t {
  function,
  construct,
  call,
  /// Of an actor or a supervisor.
  stop,
  /// Makes a supervisor, which lives in the tracker.
  supervise,
  /// Follows replayed calls to an actor, and is answered by `replayed`.
  resume,
  /// Has the registry make a detached actor.
  detach,
  /// Reserves slots.
  allocate,
  /// Something that the tracker does by itself, as its `terms` say.
  builtin,
};

/// Whether it takes its turn among an actor's calls.
inline bool is_call(task_kind kind) {
  return kind == task_kind::call || kind == task_kind::stop || kind == task_kind::resume ||
         kind == task_kind::detach;
}

/// What becomes of an actor or a supervisor that fails.
struct recovery_plan {
  /// Zero for the job's root.
  actor_id supervisor{};
  restart restarts = restart::transient;
  recover state = recover::state;
  /// `state` is `none` only because the type cannot be serialised.
  bool by_default = false;
  /// Zero for automatic checkpoints, or `vouched_for` for those and `deterministic`.
  std::uint64_t checkpoint_every = 0;
  /// It is a detached actor, or an entity.
  bool durable = false;

  /// The head stores this record, so the option has no field of its own.
  static constexpr std::uint64_t vouched_for = UINT64_MAX;
  /// Its calls are logged whatever they do.
  bool is_deterministic() const { return checkpoint_every != 0; }

  friend bool operator==(const recovery_plan&, const recovery_plan&) = default;
};

/// How a supervisor treats its children. It travels as the arguments of `supervise`.
struct supervisor_rules {
  strategy spread = strategy::one_for_one;
  int max_restarts = 0;
  std::uint64_t within_ns = 0;
  std::uint64_t backoff_ns = 0;
};

struct slot_choice {
  /// Zero for none.
  object_id allocation{};
  /// Unset for any.
  std::optional<int> index{};
  /// It fails if the slot is gone, in place of running elsewhere.
  bool strict = false;

  friend bool operator==(const slot_choice&, const slot_choice&) = default;
};

/// The options that differ from a plain task's.
struct task_settings {
  std::string name{};
  resources needs{.cpus = 1};
  std::string node{};
  int retries = 3;
  bool retry_exceptions = false;
  std::uint64_t timeout_ns = 0;
  /// It has a new process to itself.
  bool isolated = false;
  recovery_plan plan{};
  slot_choice slot{};

  friend bool operator==(const task_settings&, const task_settings&) = default;
};

/// Each says what the `target` of its terms is.
enum class builtin : std::uint8_t {
  /// A call that joins its actor's queue after the delay, or once the target is ready.
  deferred_call,
  timer,
  /// Gives why that actor has ended.
  monitor,
  /// The target is its **key**, an object that only the promise's holders hold.
  promise,
  /// These two set that promise, to their arguments.
  fulfil,
  reject,
  /// Takes the target's outcome, or fails after the delay.
  forward,
  /// Takes the outcome of the ref that is the target's value.
  unwrap,
  open_stream,
  /// The target is its key.
  open_channel,
  /// For that channel.
  send,
  close,
  /// Gives some elements of that stream or channel. Its input is any task or call that makes them.
  read,
  /// Is ready once that stream's reader has come to the position.
  room,
};

/// Whether it changes what others see, and so takes its time in nobody's queue.
inline bool is_effect(builtin does) {
  return does == builtin::fulfil || does == builtin::reject || does == builtin::send ||
         does == builtin::close;
}

struct task_terms {
  builtin does = builtin::deferred_call;
  object_id target{};
  std::optional<std::uint64_t> delay_ns{};
  /// A call is made again after each such delay.
  bool repeats = false;
  /// The target is cancelled with it, if that can be.
  bool owns_target = false;
  std::uint64_t position = 0;
};

struct task_spec {
  task_id id{};
  /// The task, actor or process that submitted it. One parent's calls run in order.
  object_id parent{};
  /// Its number among its parent's steps. Zero if the parent is never run again.
  std::uint64_t step = 0;
  task_kind kind = task_kind::function;
  /// The arguments were too large to carry, and are the last of `inputs`.
  bool arguments_stored = false;
  /// A durable actor has made this call with `tell`.
  bool is_told = false;
  /// It may start only once, so its job's record must first say that it has.
  bool claims_start = false;
  function_id function = no_function;
  /// 1 for the driver's own tasks and for calls, and one more for each level of nesting.
  std::uint32_t depth = 1;
  /// As in `task_options`. It is not among the `settings`, as the head stores those.
  int priority = 0;
  actor_id actor{};
  /// The step of a durable actor that it is, or descends from. Zero for any other work.
  object_id root{};
  /// Null for a plain task, and for calls.
  std::shared_ptr<const task_settings> settings{};
  /// The refs that are awaited as arguments.
  std::vector<object_id> inputs{};
  /// The refs and actors inside `arguments`.
  std::vector<object_id> contains{};
  std::string arguments{};
  /// Set for a builtin, and for a call that is deferred.
  std::shared_ptr<const task_terms> terms{};
};

/// Visits what an unfinished task pins.
template <class Visit> void for_each_held(const task_spec& spec, Visit visit) {
  for (const auto id : spec.inputs)
    visit(id);
  for (const auto id : spec.contains)
    visit(id);
  if (is_call(spec.kind))
    visit(spec.actor);
}

/// Calls with the same caller keep their order. A deferred one holds up no other.
inline object_id caller_of(const task_spec& call) { return call.terms ? call.id : call.parent; }

const task_settings& settings_of(const task_spec& spec);

enum class failure_kind : std::uint8_t {
  task_failed,
  worker_crashed,
  actor_died,
  object_lost,
  cancelled,
  timed_out,
  unschedulable,
  cluster_unreachable,
  /// By the head or a durable actor.
  refused,
  /// A rerun has gone another way. Users get `object_lost`.
  diverged,
  deadlock,
  outcome_unknown,
  broken_promise,
  /// The job has been resumed, and this cannot run again. Users get `worker_crashed`.
  driver_lost,
};

/// Why a ref has no value. It holds a function's id, as only the job's own processes know names.
struct failure {
  failure_kind kind = failure_kind::task_failed;
  /// Continues the sentence that the task's name starts. For an exception, its `what()`.
  std::string text{};
  task_kind subject = task_kind::function;
  function_id function = no_function;
  std::string name{};
  std::string node{};
  std::string exception_type{};
  int signal = 0;
  std::string stack{};
  /// It befell the rerun of a task that had given a value, so its parent has never seen it.
  bool of_rerun = false;
  // What version 1 has stored lacks the rest, which must stay last.
  /// As `pack_current_exception` gives it.
  std::string exception{};
  /// In a task of `map`: the index of the item that threw.
  std::uint64_t item = 0;
};

failure failure_of(const task_spec& spec, failure_kind kind, std::string text);

/// Gives `cause` the node, signal and stack of the failure behind it.
failure caused_by(const failure& earlier, failure cause);

/// The same failure, for a process of another executable.
failure portable(failure cause);

/// Such as "task parse" or "actor counter", in a process of the job's executable.
std::string subject_of(const task_spec& spec);
/// A `name` that is not empty stands in for the function's. Empty if there is neither.
std::string subject_of(task_kind kind, function_id function, const std::string& name);

/// The whole message, with any stack on further lines, in a process of the job's executable.
std::string describe(const failure& cause);
/// The same, without the stack.
std::string headline(failure cause);

enum class value_kind : std::uint8_t { carried, stored, failed };

/// What a ref settles to.
struct value {
  value_kind kind = value_kind::carried;
  /// The value itself if it is carried, or the encoded failure.
  std::string bytes{};
  std::uint64_t stored_size = 0;
  /// The refs and actors inside, which live as long as this value.
  std::vector<object_id> contains{};
  /// The hash of a stored value's bytes, if they may have to be made again. Otherwise zero.
  std::uint64_t digest = 0;

  /// As is the result of a constructor, or of anything `void`.
  bool is_blank() const {
    return bytes.empty() && kind == value_kind::carried && contains.empty() && stored_size == 0 &&
           digest == 0;
  }
};

using value_ptr = std::shared_ptr<const value>;

inline value_ptr carried_value(std::string bytes = {}) {
  return std::make_shared<value>(value{.bytes = std::move(bytes)});
}
value_ptr failed_value(const failure& cause);
failure failure_in(const value& failed);

/// Of the function and its arguments, to catch a rerun that submits something else.
std::uint64_t digest_of(const task_spec& spec);
/// Never zero.
std::uint64_t digest_of(std::string_view bytes);
/// Of its bytes, wherever they are.
std::uint64_t digest_of(const value& result);

/// That of a stream's elements so far, which is zero before the first.
std::uint64_t extend_digest(std::uint64_t earlier, std::string_view element);

inline bool is_failure(const value_ptr& outcome) {
  return outcome && outcome->kind == value_kind::failed;
}

inline bool is_cancellation(const value_ptr& outcome) {
  return is_failure(outcome) && failure_in(*outcome).kind == failure_kind::cancelled;
}

inline bool is_stored(const value_ptr& outcome) {
  return outcome && outcome->kind == value_kind::stored;
}

} // namespace troupe::protocol
