#include "scheduler/open_lines.hpp"

#include "core/limits.hpp"

namespace troupe::scheduler {

void open_lines::pass(protocol::output& piece, instant now) {
  // Stdio and pipes cut nothing smaller, so such a piece ends where its writer meant it to.
  constexpr std::size_t smallest_cut = 1000;
  auto& [held, grown] = lines_.at(static_cast<std::size_t>(piece.stream - 1));
  auto& text = piece.text;
  if (held.empty() && text.size() < smallest_cut)
    return;
  grown = now;
  const auto whole = text.rfind('\n') + 1;
  if (whole == 0 && held.size() + text.size() < limits::printed_line_bytes) {
    held += std::exchange(text, {});
    return;
  }
  auto rest = whole == 0 ? "" : text.substr(whole);
  held.append(text, 0, text.size() - rest.size());
  text = std::exchange(held, std::move(rest));
}

std::vector<protocol::output> open_lines::release(instant unchanged_since) {
  std::vector<protocol::output> all;
  for (int stream = 1; auto& each : lines_) {
    if (!each.text.empty() && each.grown <= unchanged_since)
      all.push_back({stream, std::exchange(each.text, {})});
    ++stream;
  }
  return all;
}

} // namespace troupe::scheduler
