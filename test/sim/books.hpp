#pragma once

#include <string>

#include "sim/dice.hpp"
#include "sim/referee.hpp"

namespace sim {

/// A program that writes numbered entries into two detached actors, directly, from tasks, and from
/// one to the other. It then checks that each entry that was acknowledged is there once and in its
/// place, and stops both. `awaiting` says what it has not got past.
void keep_books(dice choice, const allowance& faults, std::string& awaiting);

} // namespace sim
