#include "scheduler/open_lines.hpp"

#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(open_lines_test)

BOOST_AUTO_TEST_CASE(only_the_start_of_a_long_line_is_held_back) {
  const troupe::instant start{1h};
  troupe::scheduler::open_lines lines;
  const auto passed = [&](const std::string& text) {
    troupe::protocol::output piece{1, text};
    lines.pass(piece, start);
    return piece.text;
  };
  const std::string wide(5000, 'x');
  BOOST_TEST(passed("prompt: ") == "prompt: ");
  BOOST_TEST(passed("one\n" + wide) == "one\n");
  BOOST_TEST(passed("y").empty());
  BOOST_TEST(passed("\nz") == wide + "y\n");
  BOOST_TEST(lines.release(start - 1s).empty());
  BOOST_TEST(lines.release(start).at(0).text == "z");
}

BOOST_AUTO_TEST_SUITE_END()
