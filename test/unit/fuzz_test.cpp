// A seeded share of fuzzing, without libFuzzer's guidance.
#include <random>

#include "fuzz/targets.hpp"
#include "support/checks.hpp"

namespace {

std::string mutated(std::string bytes, std::mt19937& random) {
  for (auto changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const auto at = random() % bytes.size();
    switch (random() % 4) {
    case 0:
      bytes[at] = static_cast<char>(random());
      break;
    case 1:
      bytes.erase(at, 1 + random() % 8);
      break;
    case 2:
      bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 8));
      break;
    default:
      bytes.resize(at);
    }
  }
  return bytes;
}

} // namespace

BOOST_AUTO_TEST_SUITE(fuzz_test)

BOOST_AUTO_TEST_CASE(samples_are_accepted_and_their_mutations_break_no_rule) {
  for (const auto* target : fuzz::all) {
    BOOST_TEST_INFO_SCOPE(target->name);
    const auto samples = target->samples();
    for (const auto& each : samples)
      BOOST_TEST(target->check(each));
    std::mt19937 random(1);
    int refused = 0;
    for (std::size_t i = 0; i < 10'000; ++i)
      refused += target->check(mutated(samples[i % samples.size()], random)) ? 0 : 1;
    BOOST_TEST(refused > 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()
