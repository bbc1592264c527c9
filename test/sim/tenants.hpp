#pragma once

#include <map>
#include <string>

#include "core/limits.hpp"
#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// What programs that reserve slots have between them, as seen from outside.
struct tenancy {
  const allowance& faults;
  /// Each node's CPUs, and those that allocations have there now.
  std::map<std::string, int> cpus{};
  std::map<std::string, int> taken{};
  /// The CPUs of the nodes that always come back.
  int lasting = 0;

  bool may_have_lost(const std::string& node) const {
    return faults.outage >= troupe::limits::node_silence || faults.lost_nodes.contains(node);
  }
};

/// A program that reserves slots, runs tasks and actors in them, and frees them, a few times over.
/// It checks that no CPU is given twice, that work runs where its slot is, and that every wait
/// ends. With `crowd` other than zero, one allocation has that many slots. `awaiting` says what it
/// has not got past.
void rent_slots(dice choice, tenancy& all, int crowd, std::string& awaiting);

} // namespace sim
