/// Tasks, values and failures: what all the other records are about.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/functions.hpp"
#include "core/ids.hpp"
#include "core/resources.hpp"

namespace troupe::protocol {

enum class task_kind : std::uint8_t { function, construct, call, stop };

/// The options that differ from a plain task's.
struct task_settings {
  std::string name{};
  resources needs{.cpus = 1};
  std::string node{};
  int retries = 3;
  bool retry_exceptions = false;
  std::uint64_t timeout_ns = 0;
  /// For an actor: it shares its process with no other.
  bool isolated = false;

  friend bool operator==(const task_settings&, const task_settings&) = default;
};

struct task_spec {
  task_id id{};
  /// The task, actor or process that submitted it. One parent's calls run in order.
  object_id parent{};
  task_kind kind = task_kind::function;
  function_id function = no_function;
  /// 1 for the driver's own tasks and for calls, and one more for each level of nesting.
  std::uint32_t depth = 1;
  actor_id actor{};
  /// Null for a plain task, and for calls.
  std::shared_ptr<const task_settings> settings{};
  /// The refs that are awaited as arguments.
  std::vector<object_id> inputs{};
  /// The refs and actors inside `arguments`.
  std::vector<object_id> contains{};
  std::string arguments{};
  /// The arguments were too large to carry, and are the last of `inputs`.
  bool arguments_stored = false;
};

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
};

failure failure_of(const task_spec& spec, failure_kind kind, std::string text);

/// Such as "task parse" or "actor counter", in a process of the job's executable.
std::string subject_of(const task_spec& spec);

/// The whole message, with any stack on further lines, in a process of the job's executable.
std::string describe(const failure& cause);

enum class value_kind : std::uint8_t { carried, stored, failed };

/// What a ref settles to.
struct value {
  value_kind kind = value_kind::carried;
  /// The value itself if it is carried, or the encoded failure.
  std::string bytes{};
  std::uint64_t stored_size = 0;
  /// The refs and actors inside, which live as long as this value.
  std::vector<object_id> contains{};
};

using value_ptr = std::shared_ptr<const value>;

value_ptr failed_value(const failure& cause);
failure failure_in(const value& failed);

inline bool is_failure(const value_ptr& outcome) {
  return outcome && outcome->kind == value_kind::failed;
}

inline bool is_stored(const value_ptr& outcome) {
  return outcome && outcome->kind == value_kind::stored;
}

} // namespace troupe::protocol
