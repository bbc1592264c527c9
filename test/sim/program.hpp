#pragma once

#include "sim/referee.hpp"

namespace sim {

/// Runs a plan through Troupe's public API, as a driver's main thread. It returns once it has
/// checked the results, stopped its actors and dropped every ref. `awaiting` says what it is doing.
void run_program(referee& judge, hindsight& earlier, std::string& awaiting);

} // namespace sim
