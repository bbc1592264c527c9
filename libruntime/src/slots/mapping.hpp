/// Which node each slot of a request goes to. The rules are those of Open MPI's `mpirun`.
#pragma once

#include <string>
#include <vector>

#include "protocol/records.hpp"
#include "protocol/slots.hpp"

namespace troupe::slots {

/// A node, and what of it cannot be had.
struct account {
  protocol::node_description node;
  resources taken{};
  int slots_taken = 0;
  /// In use by work that will end. Slots go elsewhere if they can.
  resources busy{};

  void take(int slots, const resources& each) {
    slots_taken += slots;
    taken += each * slots;
  }
};

struct slot_map {
  /// Each slot's node. Empty if they do not fit.
  std::vector<std::string> nodes{};
  /// Why not, in words that continue "an allocation".
  std::string problem{};
};

/// Goes through the nodes in the order given, or in that of the wish's own `hosts`.
slot_map map_slots(const protocol::slot_wish& wish, const std::vector<account>& nodes);

/// The same, if those nodes had nothing else to do.
slot_map map_when_idle(const protocol::slot_wish& wish,
                       const std::vector<protocol::node_description>& nodes);

} // namespace troupe::slots
