#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "protocol/records.hpp"

namespace troupe::scheduler {

/// Holds back the start of a long line that one worker is printing, which comes through its pipe in
/// pieces, so that another's output does not land in the middle of it.
class open_lines {
public:
  /// Leaves in `piece` what can be passed on now, with whatever was held before it.
  void pass(protocol::output& piece, instant now);
  /// Counts the held lines as grown just now, as they cannot grow while output is paused.
  void renew(instant now) { lines_[0].grown = lines_[1].grown = now; }
  /// Gives up all that has not grown since then.
  std::vector<protocol::output> release(instant unchanged_since = instant::max());

private:
  struct line {
    std::string text;
    instant grown{};
  };

  /// For standard output and error.
  std::array<line, 2> lines_;
};

} // namespace troupe::scheduler
