#pragma once

#include <optional>

#include "core/time.hpp"

namespace troupe::scheduler {

/// How long some work has lacked several CPUs or devices at once. See `starvation_guard`.
struct claim {
  std::optional<instant> since;
  /// Since when what comes free has been kept for it.
  std::optional<instant> held_from;
  /// What has been running since then has outlasted one hold, and is not waited for.
  std::optional<instant> old_before;
};

} // namespace troupe::scheduler
