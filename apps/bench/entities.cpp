// Calls whose effects are on disk before they are answered.
#include "cases.hpp"
#include "trifles.hpp"

namespace bench {

void stored_serial() {
  const auto one = troupe::entity<counter>("one");
  long total = 0;
  measure_trips(1'000,
                {{"stored_serial", [&] { require(one.call<&counter::add>(1).get() == ++total); }}});
}

void stored_together() {
  constexpr long entities = 10'000;
  constexpr long calls_each = 5;
  std::vector<troupe::actor<counter>> all;
  all.reserve(entities);
  for (long key = 0; key < entities; ++key)
    all.push_back(troupe::entity<counter>(std::to_string(key)));
  long total = 0;
  measure(entities * calls_each,
          {{"stored_together",
            [&] {
              refs results;
              results.reserve(entities * calls_each);
              for (long round = 0; round < calls_each; ++round)
                for (const auto& each : all)
                  results.push_back(each.call<&counter::add>(1));
              for (long place = 0; const long each : troupe::get(results))
                require(each == total + 1 + place++ / entities);
              total += calls_each;
            }}},
          3);
}

} // namespace bench
