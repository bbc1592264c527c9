// A short share of the simulator's seeds, and its own promises.
#include "support/checks.hpp"
#include "support/process.hpp"

using namespace test;

namespace {

finished simulate(long first, int count, std::vector<std::string> more = {}) {
  more.insert(more.begin(),
              {"simulate", "--seed", std::to_string(first), "--seeds", std::to_string(count)});
  return run(std::move(more));
}

std::string fingerprint_of(const finished& done) {
  return done.out.substr(done.out.rfind("fingerprint"));
}

} // namespace

BOOST_AUTO_TEST_SUITE(seeds_test)

BOOST_AUTO_TEST_CASE(the_first_seeds_break_no_guarantee) {
  const auto done = simulate(1, 3000);
  BOOST_TEST(done.status == 0, done.out);
}

BOOST_AUTO_TEST_CASE(nor_do_they_with_a_thousand_members_and_slots) {
  const auto done = simulate(1, 20, {"--members", "1000"});
  BOOST_TEST(done.status == 0, done.out);
}

BOOST_AUTO_TEST_CASE(a_task_takes_no_more_messages_on_ten_times_the_nodes) {
  const auto messages_on = [](const char* nodes) {
    const auto done = run({"simulate", "--fleet", nodes});
    BOOST_REQUIRE_MESSAGE(done.status == 0, done.err);
    return std::stod(done.out.substr(std::string("sample messages ").size()));
  };
  BOOST_TEST(messages_on("200") <= 1.1 * messages_on("20"));
  // These have more tasks than a driver would send to a small cluster at once.
  BOOST_TEST(messages_on("1000") <= 1.02 * messages_on("100"));
}

BOOST_AUTO_TEST_CASE(too_many_allowed_errors_fail_a_run) {
  const auto done = simulate(1, 1000, {"--most-excused", "1"});
  BOOST_TEST(done.status == 1);
  BOOST_TEST(contains(done.out, "over 1% of the seeds had an allowed error"));
}

BOOST_AUTO_TEST_CASE(a_seed_replays_exactly_however_it_is_run) {
  const auto together = fingerprint_of(simulate(1, 20, {"--jobs", "3"}));
  const auto traced = simulate(1, 20, {"--trace"});
  BOOST_TEST(fingerprint_of(traced) == together);
  BOOST_TEST(fingerprint_of(simulate(2, 20)) != together);
  for (const char* part : {"plan: driver #0: make #1;", "FAULT: ", "> driver  finished {#"})
    BOOST_TEST((traced.out.find(part) != std::string::npos), part);
}

BOOST_AUTO_TEST_SUITE_END()
