#include <fmt/format.h>

#include "support/digits.hpp"
#include "unit/coordination/rig.hpp"

using namespace test;
using namespace co;

namespace {

struct key_rig : coordination_rig {
  std::string value_of(const std::string& key) {
    const auto& call = ask({}, get_key{key, false});
    return call.outcome() == "ok" ? *call.replies[0].value : call.outcome();
  }

  std::string below(const std::string& directory) {
    std::string text;
    for (const auto& [key, value] : ask({}, list_keys{directory}).replies.at(0).entries)
      text += fmt::format("{}={} ", key, *value);
    return text;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(keys_test, key_rig)

BOOST_AUTO_TEST_CASE(every_operation_tidies_slashes) {
  const auto& waiting = ask({}, get_key{"a///b/"});
  ask({}, insertion("//a//b//"));
  BOOST_TEST(waiting.outcome() == "ok");
  BOOST_TEST(value_of("/a/b") == "v");
  BOOST_TEST(below("/a//") == "a/b=v ");
  ask({}, erase_keys{"/a//b/"});
  BOOST_TEST(value_of("a/b") == "not_found");
}

BOOST_AUTO_TEST_CASE(insert_keeps_an_old_value_and_a_key_may_have_children) {
  ask({}, insertion("a", "old"));
  BOOST_TEST(ask({}, insertion("a", "new")).outcome() == "already_exists");
  BOOST_TEST(ask({}, insertion("a/b")).outcome() == "ok");
  BOOST_TEST(value_of("a") == "old");
  ask({}, insertion("a", "new", true));
  BOOST_TEST(value_of("a") == "new");
}

BOOST_AUTO_TEST_CASE(one_insert_wakes_every_get) {
  const std::vector calls{&ask({}, get_key{"a"}), &ask({}, get_key{"a"})};
  BOOST_TEST(value_of("a") == "not_found");
  ask(first, insertion("a", "the group's own"));
  BOOST_TEST(calls[0]->outcome() == "waiting");
  ask({}, insertion("a"));
  for (const auto* each : calls)
    BOOST_TEST(*each->replies.at(0).value == "v");
}

BOOST_AUTO_TEST_CASE(a_directory_has_its_descendants_sorted_and_no_sibling) {
  for (const char* key : {"a/z", "a", "ab/c", "a/b/c", "a.b", "a0", "a/b"})
    ask({}, insertion(key));
  BOOST_TEST(below("a") == "a/b=v a/b/c=v a/z=v ");
  BOOST_TEST(below("none").empty());
  BOOST_TEST(below("/") == "a=v a.b=v a/b=v a/b/c=v a/z=v a0=v ab/c=v ");
}

BOOST_AUTO_TEST_CASE(erase_takes_descendants_and_needs_no_key) {
  for (const char* key : {"a", "a/b/c", "ab", "a.b"})
    ask({}, insertion(key));
  for (int times = 0; times < 2; ++times)
    BOOST_TEST(ask({}, erase_keys{"a"}).outcome() == "ok");
  restart();
  BOOST_TEST(below("") == "a.b=v ab=v ");
  BOOST_TEST(ask({}, insertion("a/b/c")).outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(a_get_that_expires_or_is_abandoned_completes_once_and_leaves_no_waiter) {
  const auto& expires = ask(first, get_key{"a"}, 50ms);
  const auto& abandoned = ask(first, get_key{"a"});
  BOOST_TEST(waiting_calls() == 2);
  client.carry_out(troupe::coordinator::abandon_call{abandoned.number, {code::cancelled, ""}});
  pass(50ms);
  BOOST_TEST(waiting_calls() == 0);
  ask(first, insertion("a"));
  client.carry_out(troupe::coordinator::abandon_call{abandoned.number, {code::cancelled, ""}});
  BOOST_TEST(expires.outcome() == "deadline_exceeded");
  BOOST_TEST(abandoned.outcome() == "cancelled");
}

BOOST_AUTO_TEST_CASE(a_member_waits_for_no_key_once_another_has_failed) {
  join_all();
  const auto& waiting = ask(first, get_key{"address"});
  ask(second, report_error{code::data_loss, "lost"});
  BOOST_TEST(waiting.outcome() == "data_loss");
}

BOOST_AUTO_TEST_CASE(nothing_is_told_before_it_is_stored) {
  slow_disk = true;
  const std::vector calls{&ask({}, insertion("a")), &ask({}, get_key{"a"})};
  for (const auto* each : calls)
    BOOST_TEST(each->outcome() == "waiting");
  restart();
  for (const auto* each : calls)
    BOOST_TEST(each->outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(a_write_whose_reply_was_lost_counts_once) {
  deaf = true;
  const auto& erased = ask({}, erase_keys{"a"});
  const auto& inserted = ask({}, insertion("a"));
  restart();
  BOOST_TEST(erased.outcome() == "ok");
  BOOST_TEST(inserted.outcome() == "ok");
  BOOST_TEST(value_of("a") == "v");
}

BOOST_AUTO_TEST_CASE(keys_and_values_have_limits) {
  const std::string largest(troupe::limits::key_value_bytes, 'x');
  BOOST_TEST(ask({}, insertion("a", largest)).outcome() == "ok");
  BOOST_TEST((value_of("a") == largest));
  BOOST_TEST(contains(ask({}, insertion("b", largest + 'x')).message(), "limit of 16 MiB"));
  BOOST_TEST(contains(ask({}, insertion(std::string(4097, 'k'))).message(), "limit of 4096"));
  BOOST_TEST(ask({}, erase_keys{"//"}).outcome() == "invalid_argument");
}

// Once a format is released, its case here never changes.
BOOST_AUTO_TEST_CASE(version_1_stores_these_rows) {
  BOOST_TEST(troupe::coordinator::format_version == 1);
  ask(first, join_group{});
  ask(first, wait_for_all{{"gpu"}});
  ask(first, report_error{code::data_loss, "lost"});
  ask(chief, cancel_barrier{{"b", 2}});
  deaf = true;
  ask(chief, insertion("k"));
  std::string rows;
  for (const auto& [key, value] : disk)
    rows += digits(key) + ' ' + digits(value) + '\n';
  BOOST_TEST(rows ==
             "4701670000 030563686965660100057370617265010106776f726b65720200904e000000bd05\n"
             "620167016202 012c63686965662f302063616e63656c6c6564206261727269657220276227202867656e"
             "65726174696f6e20322901056368696566000000\n"
             "6b0167016b00 76\n"
             "6d01670002 02030f046c6f73740106776f726b657200010000000000010103677075\n"
             "720011010100000000000000010000000000000007 0700000000000001\n");
}

BOOST_AUTO_TEST_SUITE_END()
