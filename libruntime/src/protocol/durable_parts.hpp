/// The rows that a host stores for a durable actor, beside its checkpoint. They are part of the
/// format in durable/formats.hpp.
#pragma once

#include "protocol/durable.hpp"

namespace troupe::protocol {

/// The first byte of each one's key.
enum class part_kind : char {
  /// A `stored_step`, under its serial number.
  step = 'o',
  /// The `started_call`.
  started = 's',
  /// What that call, or a task that the actor has submitted, has `observed`, under the id of the
  /// actor or task, and the step.
  observation = 't',
};

/// A call or constructor that has stored some steps, and must take the same ones if it runs again.
struct started_call {
  /// Zero for the constructor.
  task_id request{};
  /// The actor's id within its host, from which those of its steps derive.
  actor_id local{};
  /// It has taken those after the first, up to the last.
  std::uint64_t first_step = 0;
  std::uint64_t last_step = 0;
};

/// A `task_spec`, for any executable.
struct stored_task {
  int priority = 0;
  actor_id actor{};
  std::shared_ptr<const task_settings> settings{};
  std::vector<object_id> inputs{};
  std::vector<object_id> contains{};
  std::string arguments{};
  bool arguments_stored = false;
  std::shared_ptr<const task_terms> terms{};
  /// For terms with a delay.
  wall_time due = never;
  /// How many calls it has made, if it repeats.
  std::uint64_t beats = 0;
  /// It is a deferred call whose time has come.
  bool is_released = false;
  bool is_told = false;
};

/// Something that a durable actor has put or submitted. With neither `contents` nor a `task`, it is
/// left to the rerun of the `started_call`.
struct stored_step {
  object_id id{};
  actor_id parent{};
  std::uint64_t step = 0;
  /// By which a rerun's step is compared with it.
  std::uint64_t digest = 0;
  task_kind kind = task_kind::function;
  portable_name code{};
  /// As `arguments_mark` gives it.
  std::string mark{};
  value_ptr contents{};
  /// Those are an error that nobody has had.
  bool is_unread = false;
  std::optional<stored_task> task{};
};

/// Adds a number to a key, with its highest byte first.
void append_to_key(std::string& key, std::uint64_t number);
/// Reads the one at that place. Throws `codec::malformed`.
std::uint64_t number_in_key(std::string_view key, std::size_t at);

std::string step_key(std::uint64_t serial);
/// Without a step, the prefix of all of that taker's.
std::string observation_key(object_id taker, std::optional<std::uint64_t> step = {});
inline std::string started_key() { return {static_cast<char>(part_kind::started)}; }

} // namespace troupe::protocol
