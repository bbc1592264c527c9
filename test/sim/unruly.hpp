#pragma once

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A driver's program whose tasks and methods do something else in every run, or must do it only
/// once, or wait in a cycle. `awaiting` says what it is waiting for, and is empty at the end.
void run_unruly_code(dice choice, const allowance& faults, std::string& awaiting);

} // namespace sim
