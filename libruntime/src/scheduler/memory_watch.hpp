#pragma once

#include <deque>

#include "core/memory.hpp"
#include "core/time.hpp"

namespace troupe::scheduler {

/// Follows a node's memory, at little cost however often it is asked.
class memory_watch {
public:
  explicit memory_watch(memory_gauge gauge = memory_gauge()) : gauge_(std::move(gauge)) {}

  bool is_short(instant now);
  std::optional<std::uint64_t> headroom() const { return gauge_.headroom(); }

  /// Whether the kernel has lately killed a process for memory that no earlier call has claimed.
  /// The kernel counts its victims, and does not name them.
  bool claim_kill(instant now);

private:
  void count_kills(instant now);

  memory_gauge gauge_;
  bool short_ = false;
  instant measured_{};
  instant counted_{};
  std::uint64_t kills_ = 0;
  /// When each unclaimed kill was noticed.
  std::deque<instant> unclaimed_;
};

} // namespace troupe::scheduler
