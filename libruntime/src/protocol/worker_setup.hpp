/// What a node hands a worker process, and what the worker leaves behind for it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ids.hpp"

namespace troupe::protocol {

/// Marks a process as a worker, and holds its encoded `worker_setup` in hexadecimal.
constexpr const char* worker_variable = "TROUPE_WORKER";

struct worker_setup {
  std::uint32_t version = 0;
  std::string node{};
  int node_pid = 0;
  std::vector<int> gpus{};
  bool has_spill_file = false;
  std::string spill_note{};
  /// The socket of an embedded node's data dispatcher.
  std::string dispatcher{};
  object_id job{};
  /// As `this_task::cpus` gives it.
  int threads = 1;
  /// It runs one task or actor, and then exits.
  bool isolated = false;
  /// As in `program_files`.
  std::uint64_t fingerprint = 0;
  /// The job's values of the variables that were changed for the loader's sake.
  std::map<std::string, std::optional<std::string>> loader_variables{};
};

std::string to_digits(const worker_setup& setup);
/// Throws `codec::malformed`, or `error` for another version.
worker_setup setup_from(std::string_view digits);

/// The descriptors that a worker inherits.
constexpr int link_descriptor = 3;
constexpr int blame_descriptor = 4;
constexpr int memory_descriptor = 5;
constexpr int spill_descriptor = 6;

/// Shared memory in which a worker notes what it runs. Its node reads it after the worker has
/// died, to charge a retry to the task at fault and to no other. It starts as zeros, and only the
/// pages in use cost memory.
struct blame_page {
  enum class activity : std::uint32_t { none, running, blocked, saving };

  struct slot {
    task_id id;
    activity doing;
    /// An actor keeps its slot for life, with the id of the call that it started last.
    actor_id actor;
    /// That is a `direct_call`. It is no `bool`, as a worker may have written any byte here.
    std::uint8_t is_direct = 0;
  };

  /// The process got as far as taking work. It is no `bool`, for the same reason.
  std::atomic<std::uint8_t> started;
  /// Set by its node before it closes the link: it is to exit as a process does.
  std::atomic<bool> dismissed;
  /// It ended itself, to be rid of a cancelled task.
  std::uint8_t excused;
  /// Taken by the first thread that crashes or exits.
  std::atomic<bool> claimed;
  int signal;
  /// What that thread was running, if anything.
  object_id culprit;
  /// Lines of "symbol\tplace".
  std::array<char, std::size_t{16} << 10U> stack;

  /// What the system has refused it, if it has ended itself for that.
  std::array<char, 512> shortage;

  std::uint32_t slots_used;
  /// Past this, neither its node nor its own actors start another in it.
  static constexpr std::uint32_t most_actors = 1U << 19U;
  std::array<slot, std::size_t{2} * most_actors> slots;
};

} // namespace troupe::protocol
