#include "observe/recent.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "core/limits.hpp"
#include "core/time.hpp"

namespace troupe::observe {
namespace {

struct recent_lines {
  std::mutex mutex;
  std::deque<logged_line> lines;
  std::size_t bytes = 0;
};

/// Never destroyed, as threads may log while their process exits.
recent_lines& recent() {
  static auto* const only = new recent_lines;
  return *only;
}

} // namespace

void remember(level severity, std::string_view text) {
  auto& [mutex, lines, bytes] = recent();
  const std::lock_guard lock(mutex);
  lines.push_back({std::max(wall_clock_ns(), lines.empty() ? 0 : lines.back().time + 1), severity,
                   std::string(text)});
  bytes += sizeof(logged_line) + text.size();
  for (; bytes > limits::recent_log_bytes && lines.size() > 1; lines.pop_front())
    bytes -= sizeof(logged_line) + lines.front().text.size();
}

std::vector<logged_line> lines_after(std::int64_t time) {
  const std::lock_guard lock(recent().mutex);
  const auto& lines = recent().lines;
  return {std::ranges::upper_bound(lines, time, {}, &logged_line::time), lines.end()};
}

} // namespace troupe::observe
