#pragma once

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A driver's program whose small actors call and spawn each other faster than their worker
/// commits. `awaiting` says what it is waiting for, and is empty at the end.
void chatter(dice choice, const allowance& faults, std::string& awaiting);
/// Takes the lines of that driver's log.
void overhear_chatter(const allowance& faults, const std::string& line);

} // namespace sim
