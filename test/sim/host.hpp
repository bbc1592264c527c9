#pragma once

#include <set>
#include <string>

#include "core/time.hpp"
#include "sim/dice.hpp"

namespace sim {

/// A machine, and what is wrong with it. Each count is that of the faults in force.
struct host {
  std::string name;
  /// The hosts that its packets do not reach.
  std::multiset<const host*> cut_off_from{};
  span delay{};
  /// How long it takes to send a chunk of an object, and when it will have sent those so far.
  span chunk_time{};
  troupe::instant sends_until{};
  int memory_full = 0;
  int memory_short = 0;
  int disk_full = 0;
  int disk_slow = 0;
  int lacks_descriptors = 0;
  int lacks_threads = 0;

  bool reaches(const host& other) const { return !cut_off_from.contains(&other); }
};

} // namespace sim
