#include "core/time.hpp"

#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(time_test)

BOOST_AUTO_TEST_CASE(a_pause_counts_as_one_second) {
  troupe::waking_clock clock;
  const auto real = clock.real();
  const auto start = clock.now(real);
  BOOST_TEST((clock.now(real + 500ms) == start + 500ms));
  BOOST_TEST((clock.now(real + 500ms + 1h) == start + 1500ms));
  BOOST_TEST((clock.now(real + 600ms + 1h) == start + 1600ms));
}

BOOST_AUTO_TEST_SUITE_END()
