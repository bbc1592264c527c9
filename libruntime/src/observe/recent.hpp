/// The end of this process's own log, for `troupe logs --system`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/context.hpp>

namespace troupe::observe {

struct logged_line {
  /// Nanoseconds since 1970. It rises strictly from line to line.
  std::int64_t time;
  level severity;
  std::string text;
};

/// Both are thread-safe.
void remember(level severity, std::string_view text);
std::vector<logged_line> lines_after(std::int64_t time);

} // namespace troupe::observe
