#pragma once

#include <string>

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A program that moves money between entities, by their own calls, tasks and timers, and follows
/// it by promises and a channel. It checks that each payment arrives once, that none is charged
/// twice, and that no read is stale, and then deletes them. `awaiting` says what it has not got
/// past.
void trade(dice choice, const allowance& faults, std::string& awaiting);

/// Another program, which reads those entities, and may draw numbers from them, while that one
/// trades. One that `only_reads` gives an owner that has been replaced no write to learn that by.
void watch_market(dice choice, bool only_reads, const allowance& faults, std::string& awaiting);

} // namespace sim
