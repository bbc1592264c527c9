#pragma once

#include "core/time.hpp"
#include "protocol/durable.hpp"

namespace troupe::durable {

/// Finds cycles of waits among durable actors, which no one tracker can see. A report holds until a
/// request that it names has ended, so a cycle of reports is one of waits, whatever their ages.
class cycle_finder {
public:
  void add(link_id owner, protocol::blocked_call&& report, instant now);
  bool has_reports() const { return !reports_.empty(); }
  /// For each cycle: a call to fail, and its owner.
  std::vector<std::pair<link_id, protocol::break_deadlock>> search(instant now);

private:
  struct report {
    link_id owner;
    protocol::blocked_call said;
    instant time;
  };

  /// Nothing if every call of the cycle has started.
  std::optional<std::pair<link_id, protocol::break_deadlock>>
  victim_in(const std::vector<object_id>& cycle);

  /// By the owner's link and the stay.
  std::map<object_id, report> reports_;
};

} // namespace troupe::durable
