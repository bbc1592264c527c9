/// How a node starts a host of durable actors: as a process of their executable, with
/// `host_variable` set and these two descriptors.
#pragma once

#include "protocol/durable.hpp"

namespace troupe::protocol {

/// The executables of every release look for this.
constexpr const char* host_variable = "TROUPE_DETACHED_HOME";
/// A file that holds the `host_setup`.
constexpr int host_setup_descriptor = 3;
/// A socket. The host ends when it closes, and writes there why it cannot start.
constexpr int host_lifeline_descriptor = 4;

/// What a trial that has passed writes to its lifeline, followed by what it would change.
constexpr std::string_view trial_passed = "passed\n";

/// What a new program must be able to do, to take a group over.
struct program_trial {
  actor_origin origin{};
  /// One of each form that is stored.
  std::vector<value_ptr> checkpoints{};
  /// Likewise for the group's unfinished tasks and its calls to itself. Each has only its mark for
  /// arguments.
  std::vector<portable_call> unfinished{};
};

struct host_setup {
  /// First, so that any release can read it.
  std::uint32_t version = 0;
  std::string secret{};
  std::string head_addresses{};
  std::vector<node_description> configured{};
  std::uint32_t node_timeout_s = 0;
  std::string spill_directory{};
  /// The name of the node that starts it.
  std::string node{};

  object_id job{};
  std::uint64_t run = 0;
  /// A node to wait a moment for, as the whole cluster may be starting.
  std::string preferred_node{};
  /// If set, the process is no host, and only tries this.
  std::optional<program_trial> trial{};
};

} // namespace troupe::protocol
