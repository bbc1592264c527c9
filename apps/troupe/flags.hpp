#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "config/cluster.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"

namespace troupe::cli {

constexpr const char* default_config = "cluster.toml";

/// The command line makes no sense.
struct usage_error : error {
  using error::error;
};

[[noreturn]] inline void refuse(const char* flag, const std::string& text,
                                const std::string& rule) {
  throw usage_error(fmt::format("{} is {}; it {}", flag, quoted_name(text), rule));
}

inline std::optional<int> count_in(const char* flag, const std::optional<std::string>& text,
                                   int most, int least = 0) {
  const auto number = text ? parse_count(*text, most) : std::nullopt;
  if (text && (!number || *number < least))
    refuse(flag, *text, fmt::format("must be a whole number from {} to {}", least, most));
  return number;
}

inline std::chrono::milliseconds time_in(const char* flag, const std::string& text,
                                         std::chrono::seconds least = {}) {
  const auto length = parse_duration(text);
  if (!length || *length < least || *length > config::longest_duration)
    refuse(flag, text,
           fmt::format("must be a time such as 3s or 2min, from {} s to {} h", least.count(),
                       config::longest_duration.count()));
  return *length;
}

/// A flag, or else its variable.
struct setting {
  const char* source;
  std::optional<std::string> text;

  setting(const std::optional<std::string>& given, const char* flag, const char* variable)
      : source(given ? flag : variable), text(given ? given : environment(variable)) {}

  std::optional<int> count(int most, int least = 0) const {
    return count_in(source, text, most, least);
  }
};

} // namespace troupe::cli
