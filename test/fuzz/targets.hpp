/// A target for each decoder and parser of Troupe's. Each takes any bytes, and must either refuse
/// them with its own error or give something that makes sense.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

struct target {
  const char* name;
  /// Whether the bytes were accepted. Throws if they broke a rule.
  bool (*check)(std::string_view bytes);
  /// Inputs that are accepted, for mutations to start from.
  std::vector<std::string> (*samples)();
};

extern const target records;
extern const target values;
extern const target config;
extern const target text;

inline const std::array all{&records, &values, &config, &text};

inline void require(bool holds, const char* rule) {
  if (!holds)
    throw std::logic_error(rule);
}

} // namespace fuzz
