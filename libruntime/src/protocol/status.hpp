/// What a node tells `troupe status`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/ids.hpp"
#include "core/resources.hpp"

namespace troupe::protocol {

struct actor_status {
  actor_id id{};
  std::string name{};
  /// Zero while it waits for resources.
  int pid = 0;
};

struct job_status {
  object_id id{};
  std::string name{};
  std::uint64_t unfinished_tasks = 0;
  std::uint64_t actor_count = 0;
  /// At most a thousand, named ones first.
  std::vector<actor_status> actors{};
};

struct node_status {
  std::string name{};
  int pid = 0;
  /// The head counts it as a member.
  bool joined = false;
  resources total{};
  resources free{};
  std::vector<int> workers{};
  std::vector<job_status> jobs{};
  /// Tasks and calls, since the node started.
  std::uint64_t finished = 0;
  std::uint64_t store_capacity = 0;
  std::uint64_t store_objects = 0;
  std::uint64_t store_bytes = 0;
  std::uint64_t spilled_bytes = 0;
};

} // namespace troupe::protocol
