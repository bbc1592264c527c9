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
  /// than `columns`. `begun` sums the fractions that the others have done.
  std::string line(std::size_t ready, std::size_t failed, instant now, std::size_t columns,
                   double begun = 0);

private:
  struct sample {
    instant time;
    double done;
  };

  std::string label_;
  std::size_t total_;
  std::optional<sample> first_;
  /// The samples at which `done` has changed.
  std::deque<sample> recent_;
};

} // namespace troupe::observe
