#include <troupe/gang.hpp>

#include "cases.hpp"

namespace bench {
namespace {

void meet_often(troupe::gang& ranks) {
  constexpr int barriers = 2000;
  const auto meet = [&] {
    for (int i = 0; i < barriers; ++i)
      ranks.barrier();
  };
  if (ranks.rank() == 0)
    return measure(barriers, {{"barrier", meet}});
  for (int sample = 0; sample <= usual_samples; ++sample)
    meet();
}

} // namespace

void barrier() { troupe::run_gang<meet_often>({.ranks = 16, .oversubscribe = true}); }

} // namespace bench
