// The same as bench::stencil, as a flow graph of oneTBB that is made before the timing.
#include <deque>
#include <string>
#include <utility>

#include <tbb/flow_graph.h>
#include <tbb/info.h>

#include "../measure.hpp"
#include "stencil.h"

namespace {

void measure_size(long microseconds) {
  const long width = tbb::info::default_concurrency();
  const auto steps = stencil_steps(microseconds, 20'000);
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
  const auto expected = stencil_expected(cells.data(), width, steps);
  const auto run = [&] {
    for (long at = 0; at < width; ++at)
      tasks[at].try_put({});
    graph.wait_for_all();
    bench::require(std::exchange(cells[steps * width], -1) == expected);
  };
  bench::measure(static_cast<double>(steps * microseconds) * 1e-6,
                 {{("stencil_" + std::to_string(microseconds)).c_str(), run}}, 3);
}

} // namespace

int main() {
  for (long microseconds = 1; microseconds <= 16'384; microseconds *= 2)
    measure_size(microseconds);
}
