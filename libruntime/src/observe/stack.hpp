#pragma once

#include <string>

namespace troupe::observe {

/// Turns a crashed worker's lines of "symbol\tplace" into a stack for people: demangled, and
/// without the crash handler above the user's code or the runtime below it.
std::string readable_stack(const std::string& frames);

} // namespace troupe::observe
