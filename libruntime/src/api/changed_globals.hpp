/// Finds the program's own globals that `main` has changed, and that workers therefore lack.
#pragma once

#include <string>
#include <vector>

namespace troupe::api {

/// Call before `main`.
void note_globals();

/// Their names, but for those at the addresses given. Only a global's own bytes are compared, and
/// none is found in an executable that has been stripped. Empty after the first call.
std::vector<std::string> take_changed_globals(const std::vector<const void*>& shared);

} // namespace troupe::api
