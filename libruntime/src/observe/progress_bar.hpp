#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"

namespace troupe::observe {

/// The text of a progress bar. Reads no clock.
class progress_bar {
public:
  /// `total` is not zero.
  progress_bar(std::string_view label, std::size_t total);

  /// Its rate is that of the last ten seconds, or in the end that of the whole wait. It is narrower
  /// than `columns`.
  std::string line(std::size_t ready, std::size_t failed, instant now, std::size_t columns);

private:
  struct sample {
    instant time;
    std::size_t ready;
  };

  std::string label_;
  std::size_t total_;
  std::optional<sample> first_;
  /// The samples at which `ready` has changed.
  std::deque<sample> recent_;
};

} // namespace troupe::observe
