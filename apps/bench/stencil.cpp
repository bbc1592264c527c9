// A ring of cells, one for each core, each of which needs its neighbours of the step before.
// A rate here is an efficiency: the share of the cores' time that goes to the cells' own work.
#include "peers/stencil.h"

#include <troupe/troupe.hpp>

#include "cases.hpp"

namespace bench {
namespace {

long cell(long microseconds, long left, long own, long right) {
  return stencil_cell(microseconds, left, own, right);
}

long first_cell_after(long steps, std::size_t width, long microseconds) {
  std::vector<troupe::ref<long>> cells(width);
  for (long number = 0; auto& each : cells)
    each = troupe::put(number++);
  for (auto next = cells; steps > 0; --steps, cells.swap(next))
    for (std::size_t i = 0; i < width; ++i)
      next[i] = troupe::submit<cell>(microseconds, cells[(i + width - 1) % width], cells[i],
                                     cells[(i + 1) % width]);
  return troupe::get(cells).front();
}

} // namespace

void stencil() {
  const long width = troupe::nodes().front().cpus;
  std::vector<long> scratch(2 * static_cast<std::size_t>(width));
  for (long microseconds = 1; microseconds <= 16'384; microseconds *= 2) {
    const auto steps = stencil_steps(microseconds, 2000);
    const auto expected = stencil_expected(scratch.data(), width, steps);
    const auto name = "stencil_" + std::to_string(microseconds);
    measure(static_cast<double>(steps * microseconds) * 1e-6,
            {{name.c_str(),
              [&] {
                require(first_cell_after(steps, static_cast<std::size_t>(width), microseconds) ==
                        expected);
              }}},
            3);
  }
}

} // namespace bench
