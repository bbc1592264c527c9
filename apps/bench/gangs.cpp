#include <troupe/gang.hpp>

#include "cases.hpp"

namespace bench {
namespace {

/// All ranks do `work`, and the first measures it.
void measure_together(troupe::gang& ranks, const char* name, int rounds,
                      const std::function<void()>& work) {
  if (ranks.rank() == 0)
    return measure(rounds, {{name, work}});
  for (int sample = 0; sample <= usual_samples; ++sample)
    work();
}

void meet_often(troupe::gang& ranks) {
  constexpr int barriers = 2000;
  measure_together(ranks, "barrier", barriers, [&] {
    for (int i = 0; i < barriers; ++i)
      ranks.barrier();
  });
}

void add_up(troupe::gang& ranks) {
  constexpr int small_rounds = 200'000;
  measure_together(ranks, "all_reduce_small", small_rounds, [&] {
    for (int round = 0; round < small_rounds; ++round)
      require(ranks.all_reduce(static_cast<double>(round), std::plus()) == 2 * round);
  });
  constexpr int large_rounds = 4;
  std::vector<double> numbers(std::size_t{8} << 20U, ranks.rank());
  measure_together(ranks, "all_reduce_large", large_rounds, [&] {
    for (int round = 0; round < large_rounds; ++round) {
      numbers[0] = round;
      numbers = ranks.all_reduce(std::move(numbers), std::plus());
      require(numbers[0] == 2 * round);
    }
  });
}

} // namespace

void barrier() { troupe::run_gang<meet_often>({.ranks = 16, .oversubscribe = true}); }
void all_reduce() { troupe::run_gang<add_up>({.ranks = 2, .oversubscribe = true}); }

} // namespace bench
