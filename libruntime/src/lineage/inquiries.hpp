/// What a job's home keeps while it waits for its nodes to answer.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "lineage/records.hpp"
#include "protocol/inquiry.hpp"

namespace troupe::lineage {

/// What only nodes and their clients know.
struct findings {
  std::map<task_id, protocol::activity> started{};
  std::map<node_index, std::vector<protocol::queue_report>> queues{};
  /// All of them have answered.
  bool complete = false;
};

struct survey_round {
  std::function<void(const findings&)> then{};
  instant due{};
  /// Nodes and clients.
  std::uint64_t unanswered = 0;
  findings found{};
};

struct kill_round {
  asker by{};
  bool has_target = false;
  /// Those that have yet to answer.
  std::set<link_id> nodes{};
  int count = 0;
  /// It is the last step of `job_closing`.
  bool dismisses = false;
};

/// A job's actors end in waves, so that a hundred thousand take a few hundred round trips.
struct job_closing {
  /// A wave takes one in so many of those that are left, so the oldest end one at a time.
  static constexpr std::size_t wave_share = 32;
  /// How long a slow destructor holds up the next wave.
  static constexpr std::chrono::seconds wave_patience{2};

  asker by{};
  instant began{};
  instant wave_began{};
  /// The next to end is at the back.
  std::vector<actor_id> actors{};
  /// The actors that are ending, and the calls that their destructors have made.
  std::vector<object_id> awaited{};
  bool dismissing = false;
};

} // namespace troupe::lineage
