#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace troupe {

using json = nlohmann::ordered_json;

/// Names may hold any bytes, and JSON only UTF-8, so others are replaced.
inline std::string to_text(const json& document, int indent = -1) {
  return document.dump(indent, ' ', false, json::error_handler_t::replace);
}

/// All JSON gives times in seconds.
template <class Integer> double seconds_in(Integer nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e9;
}

} // namespace troupe
