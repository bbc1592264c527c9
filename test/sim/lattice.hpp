#pragma once

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A driver's program of narrow graphs of brief tasks, whose results pass between workers in slots
/// or in lent blocks. `awaiting` says what it is waiting for, and is empty at the end.
void weave(dice choice, bool is_alone, const allowance& faults, std::string& awaiting);

} // namespace sim
