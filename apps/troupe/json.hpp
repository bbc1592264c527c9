#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace troupe::cli {

using json = nlohmann::ordered_json;

/// Names may hold any bytes, and JSON only UTF-8, so others are replaced.
inline void print_json(const json& document) {
  fmt::print("{}\n", document.dump(2, ' ', false, json::error_handler_t::replace));
}

} // namespace troupe::cli
