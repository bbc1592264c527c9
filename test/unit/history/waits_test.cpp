#include "history/waits.hpp"

#include "support/checks.hpp"
#include "unit/transcript.hpp"

BOOST_AUTO_TEST_SUITE(waits_test)

using troupe::history::chain;
using troupe::protocol::object_status;
using troupe::protocol::reliance;

namespace {

object_status waits(int who, const test::list& others, reliance on = reliance::all) {
  return {test::id(who), "task " + std::to_string(who), "waits", test::spec(0, others).inputs, on};
}

/// The first is the root.
chain chain_of(const std::vector<object_status>& all) {
  return troupe::history::chains_in({.roots = {all[0].id}, .all = all}).at(0);
}

} // namespace

BOOST_AUTO_TEST_CASE(a_cycle_is_found_behind_a_wait_that_can_end) {
  const auto found = chain_of({waits(1, {2, 3}), waits(2, {}), waits(3, {4}), waits(4, {3})});
  BOOST_TEST(found.links.size() == 3U);
  BOOST_TEST(found.back_to.value_or(0) == 1U);
  BOOST_TEST(test::contains(lines_of(found).back(), "cycle"));
}

BOOST_AUTO_TEST_CASE(a_loop_with_a_way_out_is_no_cycle) {
  BOOST_TEST(!chain_of({waits(1, {2, 3}, reliance::any), waits(2, {1}), waits(3, {})}).back_to);
  BOOST_TEST(!chain_of({waits(1, {2}, reliance::loose), waits(2, {1})}).back_to);
  // Nothing is known of 9, so it may finish.
  BOOST_TEST(!chain_of({waits(1, {2, 9}, reliance::any), waits(2, {1})}).back_to);
}

BOOST_AUTO_TEST_CASE(a_wait_for_any_is_stuck_if_all_are) {
  BOOST_TEST(chain_of({waits(1, {2, 3}, reliance::any), waits(2, {1}), waits(3, {1})})
                 .back_to.has_value());
}

BOOST_AUTO_TEST_CASE(a_long_chain_shows_its_ends) {
  std::vector<object_status> all;
  for (int i = 1; i <= 10'000; ++i)
    all.push_back(waits(i, {i + 1}));
  const auto lines = lines_of(chain_of(all));
  BOOST_TEST(lines.size() == 17U);
  BOOST_TEST(test::contains(lines[8], "9984 more"));
  BOOST_TEST(test::contains(lines.back(), "task 10000"));
}

BOOST_AUTO_TEST_CASE(cycles_come_first_and_like_roots_are_counted) {
  troupe::protocol::wait_report said;
  for (int i = 1; i <= 100; ++i)
    said.all.push_back({test::id(i), "task work", "is running"});
  said.all.push_back(waits(101, {101}));
  for (const auto& each : said.all)
    said.roots.push_back(each.id);
  const auto chains = troupe::history::chains_in(said);
  BOOST_REQUIRE(chains.size() == 2U);
  BOOST_TEST(chains[0].back_to.has_value());
  BOOST_TEST(chains[1].alike == 99U);
}

BOOST_AUTO_TEST_SUITE_END()
