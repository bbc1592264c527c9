// Heat in a square plate whose top edge is hot, by Jacobi's method. Each rank has a band of rows,
// and before each step swaps its outer rows with its neighbours. The gang saves its bands now and
// then, so it carries on if a rank or a node is killed.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>

#include <troupe/gang.hpp>
#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

using row = std::vector<double>;

struct band {
  /// The first and the last are copies of the neighbours', or the plate's edges.
  std::vector<row> rows;
  int steps_done = 0;
  double last_change = 0;
};

band cold_band(int side, int height, bool is_top) {
  band made{
      std::vector(static_cast<std::size_t>(height) + 2, row(static_cast<std::size_t>(side) + 2))};
  if (is_top)
    std::fill(made.rows.front().begin(), made.rows.front().end(), 100.0);
  return made;
}

void relax(band& plate, std::vector<row>& spare) {
  spare = plate.rows;
  plate.last_change = 0;
  for (std::size_t y = 1; y + 1 < spare.size(); ++y) {
    for (std::size_t x = 1; x + 1 < spare[y].size(); ++x) {
      const double mean =
          (spare[y - 1][x] + spare[y + 1][x] + spare[y][x - 1] + spare[y][x + 1]) / 4;
      plate.last_change = std::max(plate.last_change, std::abs(mean - spare[y][x]));
      plate.rows[y][x] = mean;
    }
  }
  ++plate.steps_done;
}

void swap_halos(troupe::gang& ranks, std::vector<row>& rows) {
  const int above = ranks.rank() - 1;
  const int below = ranks.rank() + 1;
  if (above >= 0)
    ranks.send(above, rows[1]);
  if (below < ranks.size())
    ranks.send(below, rows[rows.size() - 2]);
  if (above >= 0)
    rows.front() = ranks.receive<row>(above);
  if (below < ranks.size())
    rows.back() = ranks.receive<row>(below);
}

band solve(troupe::gang& ranks, int side, int steps) {
  if (ranks.size() > side)
    throw std::invalid_argument("there are more ranks than rows");
  const auto first_row = [&](long rank) { return static_cast<int>(rank * side / ranks.size()); };
  auto own = ranks.restore<band>().value_or(
      cold_band(side, first_row(ranks.rank() + 1) - first_row(ranks.rank()), ranks.rank() == 0));
  if (ranks.rank() == 0)
    std::fprintf(stderr, "generation %d has %d ranks, and starts at step %d\n", ranks.generation(),
                 ranks.size(), own.steps_done);
  for (std::vector<row> spare; own.steps_done < steps;) {
    swap_halos(ranks, own.rows);
    relax(own, spare);
    if (own.steps_done % std::max(steps / 10, 1) != 0)
      continue;
    ranks.save(own);
    const double change = ranks.all_reduce(own.last_change, std::ranges::max);
    if (ranks.rank() == 0)
      std::fprintf(stderr, "saved step %d, with a largest change of %.3g\n", own.steps_done,
                   change);
  }
  return own;
}

void run(const example::arguments& given) {
  if (given.size() > 3 || (!given.empty() && given[0].starts_with('-')))
    throw std::invalid_argument("usage: jacobi [SIDE [STEPS [RANKS]]]");
  const int side = !given.empty() ? example::number(given[0], 1, 10'000) : 256;
  const int steps = given.size() > 1 ? example::number(given[1], 0, 100'000'000) : 5000;
  const int count = given.size() > 2 ? example::number(given[2], 1, side) : 4;
  const troupe::runtime runtime;
  std::vector<row> found;
  for (const auto& each : troupe::run_gang<solve>(
           {.ranks = count, .map_by = troupe::map_by::node, .oversubscribe = true}, side, steps))
    found.insert(found.end(), each.rows.begin() + 1, each.rows.end() - 1);

  auto serial = cold_band(side, side, true);
  for (std::vector<row> spare; serial.steps_done < steps;)
    relax(serial, spare);
  if (found != std::vector(serial.rows.begin() + 1, serial.rows.end() - 1))
    throw std::runtime_error("the result differs from that of a serial run");
  std::printf("the centre is at %.6f after %d steps, as in a serial run\n",
              found[found.size() / 2][found.size() / 2 + 1], steps);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
