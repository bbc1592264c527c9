#pragma once

#include <string_view>

#include <fmt/core.h>

#include <troupe/context.hpp>

namespace troupe::observe {

/// Writes one line to standard error, if `severity` reaches TROUPE_LOG (default: info). Control
/// characters are escaped. The network's thread never waits for the line to be written, and any
/// other waits only a moment.
void write_log(level severity, std::string_view text);

/// Waits for the lines so far, but gives up after a second.
void await_log();

/// Throws `error` if TROUPE_LOG names no level.
void check_log_level();

template <class... Args>
void log(level severity, fmt::format_string<Args...> pattern, Args&&... args) {
  write_log(severity, fmt::format(pattern, std::forward<Args>(args)...));
}

} // namespace troupe::observe
