/// How the head starts the driver of a detached actor: as a process of that actor's executable,
/// with `driver_variable` set and these two descriptors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/head.hpp"

namespace troupe::protocol {

constexpr const char* driver_variable = "TROUPE_DETACHED_HOME";
/// A file that holds the `driver_setup`.
constexpr int driver_setup_descriptor = 3;
/// A socket. The driver ends when it closes, and writes there why it cannot start.
constexpr int driver_lifeline_descriptor = 4;

/// What a trial that has passed writes to its lifeline, followed by what it would change.
constexpr std::string_view trial_passed = "passed\n";

/// The process is no driver, and only tries to load this.
struct program_trial {
  actor_origin origin{};
  value_ptr checkpoint{};
};

struct driver_setup {
  /// First, so that any release can read it.
  std::uint32_t version = 0;
  std::string secret{};
  std::string head_address{};
  std::vector<node_description> configured{};
  std::uint32_t node_timeout_s = 0;
  std::string spill_directory{};

  actor_id actor{};
  std::uint64_t run = 0;
  /// A node to wait a moment for, as the whole cluster may be starting.
  std::string preferred_node{};
  std::optional<program_trial> trial{};
};

} // namespace troupe::protocol
