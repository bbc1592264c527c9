#include "core/text.hpp"

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(text_test)

BOOST_AUTO_TEST_CASE(control_characters_are_escaped_and_other_text_is_kept) {
  BOOST_TEST(printable(std::string("a\nb\x1b[0m\0 é", 11)) == "a\\nb\\x1b[0m\\x00 é");
}

BOOST_AUTO_TEST_CASE(sizes_are_read_in_binary_and_decimal_units) {
  BOOST_TEST(parse_size("2GiB").value() == 2147483648U);
  BOOST_TEST(parse_size("1.5 mb").value() == 1'500'000U);
  BOOST_TEST(parse_size("4096").value() == 4096U);
  for (const char* bad : {"", "GiB", "-1", "2 G iB", "1e3", "nan", "inf", "99999999999TiB"})
    BOOST_TEST(!parse_size(bad), bad);
}

BOOST_AUTO_TEST_CASE(a_count_is_the_whole_text_and_within_its_limit) {
  BOOST_TEST(parse_count("12", 12).value() == 12);
  for (const char* bad : {"13", "-1", "1x", " 1", "", "99999999999"})
    BOOST_TEST(!parse_count(bad, 12), bad);
}

BOOST_AUTO_TEST_SUITE_END()
