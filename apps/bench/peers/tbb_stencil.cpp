// The same as bench::stencil, as a flow graph of oneTBB that is made for each sample.
#include <deque>
#include <string>

#include <tbb/flow_graph.h>
#include <tbb/info.h>

#include "../measure.hpp"
#include "stencil.h"

namespace {

long first_cell_after(long steps, long width, long microseconds) {
  using message = tbb::flow::continue_msg;
  std::vector<long> cells(static_cast<std::size_t>((steps + 1) * width));
  tbb::flow::graph graph;
  std::deque<tbb::flow::continue_node<message>> tasks;
  for (long at = 0; at < std::ssize(cells); ++at) {
    const auto before = [=](long offset) {
      return at / width * width - width + (at + width + offset) % width;
    };
    auto& task = tasks.emplace_back(graph, [&, at, before](message) {
      cells[at] = at < width ? at
                             : stencil_cell(microseconds, cells[before(-1)], cells[before(0)],
                                            cells[before(1)]);
    });
    for (long offset = -1; at >= width && offset <= 1; ++offset)
      tbb::flow::make_edge(tasks[before(offset)], task);
  }
  for (long at = 0; at < width; ++at)
    tasks[at].try_put({});
  graph.wait_for_all();
  return cells[steps * width];
}

} // namespace

int main() {
  const long width = tbb::info::default_concurrency();
  std::vector<long> scratch(2 * static_cast<std::size_t>(width));
  for (long microseconds = 1; microseconds <= 16'384; microseconds *= 2) {
    const auto steps = stencil_steps(microseconds, 20'000);
    const auto expected = stencil_expected(scratch.data(), width, steps);
    const auto run = [&] {
      bench::require(first_cell_after(steps, width, microseconds) == expected);
    };
    bench::measure(static_cast<double>(steps * microseconds) * 1e-6,
                   {{("stencil_" + std::to_string(microseconds)).c_str(), run}}, 3);
  }
}
