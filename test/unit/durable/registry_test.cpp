#include "unit/durable/rig.hpp"

using namespace test;
using namespace troupe;
using namespace protocol;

BOOST_FIXTURE_TEST_SUITE(registry_test, shard_rig)

BOOST_AUTO_TEST_CASE(an_upgrade_has_the_old_program_save_and_counts_once_the_new_one_has) {
  log_a_call();
  upgrade();
  BOOST_TEST(sent.take<pause_actor>(host).size() == 1U);
  report({.checkpoint = carried_value("old"), .then = sequel::paused});
  find_shard();
  BOOST_TEST(hosts.back().program.executable == "new");
  call(3);
  start_host();
  BOOST_TEST(adopted.calls.empty());
  BOOST_TEST(sent.take<delivered>(host).empty());
  BOOST_TEST(registry->status().detached.at(0).program == "caller");
  BOOST_TEST(!outcome);
  report({.checkpoint = carried_value("new"), .serving = true});
  store();
  BOOST_TEST(outcome.value().problem.empty());
  BOOST_TEST(sent.take<delivered>(host).size() == 1U);
  restart();
  BOOST_TEST(hosts.back().program.executable == "new");
}

BOOST_AUTO_TEST_CASE(a_new_program_that_fails_to_start_hands_back_to_the_old_and_fails_no_call) {
  upgrade();
  find_shard();
  call(2);
  start_host();
  report({.then = sequel::failed, .cause = {failure_kind::actor_died, "cannot open"}});
  store();
  BOOST_TEST(contains(outcome.value().problem, "cannot open"));
  BOOST_TEST(hosts.back().program.executable == "hash");
  BOOST_TEST(sent.take<answered>(caller).empty());
}

BOOST_AUTO_TEST_CASE(calls_that_the_old_program_cannot_save_run_in_the_new_only_if_that_is_asked) {
  log_a_call();
  for (const bool replay : {false, true}) {
    report({.then = sequel::failed, .cause = {failure_kind::actor_died, "gave another result"}});
    upgrade(replay);
    start_host();
    if (!replay)
      BOOST_TEST(
          contains(outcome.value().problem, "gave another result. With --replay, the 1 calls"));
  }
  BOOST_TEST(adopted.calls.at(0).digest == any_result);
}

BOOST_AUTO_TEST_CASE(a_call_that_never_ends_holds_an_upgrade_up_only_for_a_while) {
  call(2);
  upgrade();
  BOOST_TEST(hosts.back().program.executable == "hash");
  pass(limits::work_before_move + 1s);
  BOOST_TEST(hosts.back().program.executable == "new");
}

BOOST_AUTO_TEST_CASE(a_head_that_is_to_stop_has_its_actors_saved_and_goes_on_if_it_does_not) {
  log_a_call();
  const auto old = hosts.back().run;
  bool saved = false;
  registry->carry_out(save_durable{}, [&](const std::string& problem) { saved = problem.empty(); });
  store();
  BOOST_TEST((!saved && sent.take<pause_actor>(host).size() == 1U));
  report({.checkpoint = carried_value("saved"), .then = sequel::paused});
  store();
  BOOST_TEST((saved && hosts.back().run == old));
  pass(1min);
  start_host();
  BOOST_TEST((adopted.calls.empty() && adopted.checkpoint->bytes == "saved"));
}

BOOST_AUTO_TEST_CASE(a_removal_erases_every_row_and_tells_those_who_call) {
  log_a_call();
  registry->carry_out(remove_group{group}, [](const std::string&) {});
  store();
  BOOST_TEST(table.disk.empty());
  BOOST_TEST(
      contains(failure_in(*sent.take<shard_map>(caller).back().absence).text, "troupe stop"));
}

BOOST_AUTO_TEST_SUITE_END()
