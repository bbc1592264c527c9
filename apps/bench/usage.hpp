/// What this process and its workers have used, by the kernel's own figures.
#pragma once

#include <string>

#include "measure.hpp"

namespace bench {

struct usage {
  double resident_bytes = 0;
  /// The sum of each process's own peak.
  double peak_bytes = 0;
};

usage memory_in_use();

/// Of this process alone, in user and system mode.
double own_cpu_seconds();

/// `body`, after which it prints as NAME_driver the `amount` for each of those seconds.
std::function<void()> with_driver_cost(const std::string& name, double amount,
                                       std::function<void()> body);

} // namespace bench
