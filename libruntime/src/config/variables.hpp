#pragma once

#include <string>
#include <vector>

namespace troupe::config {

/// A warning for each environment variable that is nearly, but not quite, one of Troupe's.
std::vector<std::string> misspelt_variables();

} // namespace troupe::config
