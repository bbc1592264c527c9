#include "config/hostfile.hpp"

#include <troupe/errors.hpp>

#include "support/checks.hpp"
#include "support/folder.hpp"

using namespace test;
using namespace troupe::config;

namespace {

using hosts = std::vector<listed_host>;

hosts read(std::string_view text) { return parse_hostfile(text, "hosts").hosts; }

template <class Body> std::string complaint(const Body& body) {
  return message_of<troupe::error>(body);
}

} // namespace

BOOST_AUTO_TEST_SUITE(hostfile_test)

BOOST_AUTO_TEST_CASE(a_line_has_a_host_with_its_user_and_counts) {
  BOOST_TEST((read("me@a slots=2 max_slots=3\nb max-slots=4 slots=1 port=22\nc\n^c\n::1 cpu=0") ==
              hosts{{"a", "me", 0, 2, 3}, {"b", "", 22, 1, 4}, {"::1", "", 0, 0}}));
}

BOOST_AUTO_TEST_CASE(files_read_the_same_however_they_are_saved) {
  for (const char* text :
       {"a slots=2\r\nb slots=3\r\n", "a slots=2 # first\rb slots=3\r",
        "\ta\tslots=2\t\nb   slots = 3", "\357\273\277a slots=2\nb slots=3",
        "# nodes\n\na slots=2# first\n  \r\n  # b slots=9\nb slots=3 # slots=4\n\n"})
    BOOST_TEST((read(text) == read("a slots=2\nb slots=3\n")), text);
  BOOST_TEST(read("a slots=2\nb slots=3\n").size() == 2U);
}

BOOST_AUTO_TEST_CASE(slots_default_to_max_slots_or_the_cores_and_repeats_add_up) {
  BOOST_TEST((read("a max_slots=3\nb\nc\nd slots=2\nc\nc\nd slots=3") ==
              hosts{{"a", "", 0, 3, 3}, {"b"}, {"c", "", 0, 3}, {"d", "", 0, 5}}));
}

BOOST_AUTO_TEST_CASE(an_error_names_its_line) {
  for (const auto& [line, cause] : {std::pair("b slot=2", "unknown keyword 'slot'"),
                                    {"b slots=-1", "slots is '-1'"},
                                    {"b slots=two", "slots is 'two'"},
                                    {"b slots=99999999999", "from 0 to 65536"},
                                    {"b slots", "slots needs a value"},
                                    {"b slots=3 max_slots=2", "max_slots=2 is below slots=3"},
                                    {"b:2", "give its count as slots=N"},
                                    {"-oProxyCommand=x", "is not a host's name"},
                                    {"b =", "unknown keyword '='"}}) {
    const auto message = complaint([text = std::string("a\n\n") + line] { read(text); });
    BOOST_TEST(contains(message, "hosts:3: "));
    BOOST_TEST(contains(message, cause));
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_is_missing_empty_wide_or_huge_is_refused) {
  const folder files;
  const auto loading = [&] { load_hostfile(files / "hosts"); };
  BOOST_TEST(contains(complaint(loading), "cannot read hostfile"));
  for (const auto& [text, cause] : {std::pair<std::string, std::string>("# none\n", "no host"),
                                    {"a\n^a\n", "no host"},
                                    {std::string("\xff\xfe"
                                                 "a\0",
                                                 4),
                                     "UTF-16"},
                                    {std::string(1U << 21U, '\n'), "over the limit of 1 MiB"}}) {
    std::ofstream(files / "hosts") << text;
    BOOST_TEST(contains(complaint(loading), cause));
  }
}

BOOST_AUTO_TEST_CASE(a_list_gives_one_slot_for_a_bare_name_and_adds_up) {
  BOOST_TEST((parse_host_list("a:2,b, a,[::1]:4,fe80::2").hosts ==
              hosts{{"a", "", 0, 3}, {"b", "", 0, 1}, {"::1", "", 0, 4}, {"fe80::2", "", 0, 1}}));
  for (const char* text : {"", "a:", "a:x", "a,,b", "a b", ":2"})
    BOOST_TEST(contains(complaint([&] { parse_host_list(text); }), "list of hosts"), text);
}

BOOST_AUTO_TEST_CASE(a_list_may_name_only_hosts_of_the_file) {
  const auto file = parse_hostfile("me@a slots=1\nb slots=3\nc\n^c", "hosts");
  BOOST_TEST(
      (narrow(file, parse_host_list("b,a:2")).hosts == hosts{{"b", "", 0, 1}, {"a", "me", 0, 2}}));
  BOOST_TEST((narrow(file, parse_host_list("^a")).hosts == hosts{{"b", "", 0, 3}}));
  BOOST_TEST(contains(complaint([&] { narrow(file, parse_host_list("a,c")); }),
                      "host c is not one that the hostfile offers"));
}

BOOST_AUTO_TEST_SUITE_END()
