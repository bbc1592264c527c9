#pragma once

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A driver's program of timers, monitors, promises, coroutines, streams and channels. `awaiting`
/// says what it is waiting for, and is empty at the end.
void converse(dice choice, const allowance& faults, std::string& awaiting);
/// Hears that driver's log, where the error of a call without a ref goes.
void overhear_conversation(const allowance& faults, const std::string& line);

} // namespace sim
