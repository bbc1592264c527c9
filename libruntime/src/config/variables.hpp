#pragma once

#include <array>
#include <string>
#include <vector>

namespace troupe::config {

/// Those that hold a password, and are passed on to no worker or rank.
inline constexpr std::array secret_variables{"TROUPE_SECRET", "TROUPE_DATABASE"};

/// A warning for each environment variable that is nearly, but not quite, one of Troupe's.
std::vector<std::string> misspelt_variables();

} // namespace troupe::config
