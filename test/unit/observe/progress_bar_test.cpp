#include "observe/progress_bar.hpp"

#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(progress_bar_test)

using troupe::observe::progress_bar;
constexpr troupe::instant start{};

BOOST_AUTO_TEST_CASE(it_gives_the_rate_since_it_started_and_the_time_left) {
  progress_bar bar("fit\n", 100);
  BOOST_TEST(bar.line(20, 0, start, 31) == "fit\\n [##---------] 20% 20/100");
  BOOST_TEST(bar.line(50, 2, start + 6s, 200) ==
             "fit\\n [###############---------------] 50% 50/100, 2 failed, 5/s, 0:10 left");
  BOOST_TEST(test::contains(bar.line(100, 2, start + 4000s, 200), "0.02/s, took 1:06:40"));
}

BOOST_AUTO_TEST_CASE(its_rate_follows_a_change_of_pace_and_falls_in_a_stall) {
  progress_bar bar("", 10'000);
  for (std::size_t second = 0; second < 60; ++second)
    bar.line(1000 + second, 0, start + 1s * second, 80);
  BOOST_TEST(test::contains(bar.line(1060, 0, start + 60s, 80), ", 1/s, 2:29:00 left"));
  BOOST_TEST(test::contains(bar.line(1060, 0, start + 159s, 80), ", 0.01/s"));
}

BOOST_AUTO_TEST_CASE(it_never_fills_the_line) {
  progress_bar bar("a long label", 1000);
  for (std::size_t columns = 1; columns < 120; ++columns)
    BOOST_TEST(bar.line(columns, 1, start + 1s * columns, columns).size() < columns);
}

BOOST_AUTO_TEST_SUITE_END()
