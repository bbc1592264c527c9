#pragma once

#include <fmt/core.h>

#include "core/json.hpp"

namespace troupe::cli {

inline void print_json(const json& document) { fmt::print("{}\n", to_text(document, 2)); }

} // namespace troupe::cli
