#include <troupe/coordination.hpp>

#include "unit/coordination/rig.hpp"

using namespace test;
using namespace co;

BOOST_FIXTURE_TEST_SUITE(members_test, coordination_rig)

BOOST_AUTO_TEST_CASE(an_outsider_is_refused_and_disturbs_nobody) {
  BOOST_TEST(states() == "----");
  join_all();
  for (const auto& who : {incarnate("worker", 2), incarnate("worker", -1), incarnate("other", 0)})
    for (const auto* call :
         {&ask(who, join_group{}), &ask(who, heartbeat{}), &ask(who, wait_for_all{}),
          &ask(who, report_error{code::internal, "no"}), &ask(who, reset_member{}),
          &ask(who, shut_down{}), &ask(who, arrive{{"b"}}), &ask(who, cancel_barrier{{"b"}})})
      BOOST_TEST(call->outcome() == "invalid_argument");
  BOOST_TEST(states() == "cccc");
  BOOST_TEST(heard[chief.incarnation].empty());
}

BOOST_AUTO_TEST_CASE(joining_connects_and_may_be_repeated) {
  const auto terms = ask(first, join_group{}).value<welcome>();
  BOOST_TEST(terms.group_incarnation == 701U);
  BOOST_TEST(ask(first, join_group{}).value<welcome>().group_incarnation == 701U);
  BOOST_TEST(states() == "--c-");
}

BOOST_AUTO_TEST_CASE(a_second_incarnation_fails_the_member_until_it_is_reset) {
  join_all();
  const auto again = incarnate("worker", 0);
  BOOST_TEST(ask(again, join_group{}).outcome() == "aborted");
  BOOST_TEST(states() == "ccfc");
  BOOST_TEST((heard[chief.incarnation].at(0).code == code::aborted));
  BOOST_TEST(ask(again, join_group{}).outcome() == "aborted");
}

BOOST_AUTO_TEST_CASE(with_rejoin_only_one_that_was_unavailable_may_join_directly) {
  rules.rejoin = true;
  remake();
  join_all();
  client.carry_out(troupe::coordinator::drop_member{first.incarnation});
  ask(second, report_error{code::internal, "no"});
  pass(11s);
  BOOST_TEST(ask(incarnate("worker", 0), join_group{}).outcome() == "ok");
  BOOST_TEST(ask(incarnate("worker", 1), join_group{}).outcome() == "aborted");
}

BOOST_AUTO_TEST_CASE(heartbeats_go_at_half_the_timeout_and_silence_fails_a_member) {
  join_all();
  BOOST_TEST((troupe::coordination::group_options{}.heartbeat_timeout == 10s));
  BOOST_TEST((client.next_deadline() == now + 5s));
  pass(60s);
  client.carry_out(troupe::coordinator::drop_member{first.incarnation});
  pass(9999ms);
  BOOST_TEST(states() == "cccc");
  pass(1ms);
  BOOST_TEST(states() == "ccfc");
  const auto& cause = heard[second.incarnation].at(0);
  BOOST_TEST((cause.code == code::unavailable && !cause.reported));
  BOOST_TEST(cause.message == "worker/0 sent no heartbeat for 10 s");
}

BOOST_AUTO_TEST_CASE(a_wrong_heartbeat_fails_the_member_whose_own_then_gives_that_error) {
  join_all();
  BOOST_TEST(ask(incarnate("worker", 0), heartbeat{}).outcome() == "aborted");
  BOOST_TEST(heard[chief.incarnation].size() == 1U);
  BOOST_TEST(contains(ask(first, heartbeat{}).message(), "a second incarnation sent a heartbeat"));
}

BOOST_AUTO_TEST_CASE(a_disconnected_member_may_send_heartbeats_for_one_timeout) {
  BOOST_TEST(ask(first, heartbeat{}).outcome() == "invalid_argument");
  join_all();
  ask(first, shut_down{});
  ask(second, reset_member{});
  pass(9s);
  for (const auto& who : {first, second})
    BOOST_TEST(ask(who, heartbeat{}).outcome() == "ok");
  pass(1s);
  for (const auto& who : {first, second})
    BOOST_TEST(ask(who, heartbeat{}).outcome() == "invalid_argument");
}

BOOST_AUTO_TEST_CASE(a_member_fails_itself_when_the_service_has_another_incarnation) {
  join_all();
  restart();
  BOOST_TEST(ask(first, heartbeat{}).value<welcome>().group_incarnation == 701U);
  disk.clear();
  deaf = true;
  restart();
  ask({"g"}, rules);
  pass(5s);
  BOOST_TEST((heard[first.incarnation].at(0).code == code::aborted));
  BOOST_TEST(ask(first, heartbeat{}).outcome() == "aborted");
}

BOOST_AUTO_TEST_CASE(wait_for_all_gives_first_devices_by_job_and_index) {
  const auto& early = ask(second, wait_for_all{{"w1a", "w1b"}});
  ask(second, wait_for_all{{"ignored"}});
  ask(first, wait_for_all{{"w0"}});
  ask(spare, wait_for_all{});
  BOOST_TEST(early.outcome() == "waiting");
  const auto& last = ask(chief, wait_for_all{{"c"}});
  using devices = std::vector<troupe::coordination::device>;
  const devices all{
      {chief.member, "c"}, {first.member, "w0"}, {second.member, "w1a"}, {second.member, "w1b"}};
  BOOST_TEST((early.value<devices>() == all && last.value<devices>() == all));
}

BOOST_AUTO_TEST_CASE(wait_for_all_gives_up_after_an_hour) {
  const auto& call = ask(first, wait_for_all{});
  pass(1h - 1ms);
  BOOST_TEST(call.outcome() == "waiting");
  pass(1ms);
  BOOST_TEST(call.outcome() == "deadline_exceeded");
  BOOST_TEST(contains(call.message(), "worker/1"));
}

BOOST_AUTO_TEST_CASE(only_a_connected_member_reports_and_its_first_error_sticks) {
  BOOST_TEST(ask(first, report_error{code::data_loss, "early"}).outcome() == "failed_precondition");
  join_all();
  BOOST_TEST(ask(first, report_error{code::data_loss, "one"}).outcome() == "ok");
  BOOST_TEST(ask(first, report_error{code::internal, "two"}).outcome() == "failed_precondition");
  const auto& beat = ask(first, heartbeat{});
  BOOST_TEST(beat.outcome() == "data_loss");
  BOOST_TEST(beat.message() == "one");
}

BOOST_AUTO_TEST_CASE(a_failure_reaches_all_who_are_connected_unless_its_job_is_recoverable) {
  for (const auto& who : {chief, spare, first})
    ask(who, join_group{});
  ask(spare, report_error{code::internal, "quiet"});
  BOOST_TEST(heard[chief.incarnation].empty());
  ask(first, report_error{code::data_loss, "loud"});
  const auto& cause = heard[chief.incarnation].at(0);
  BOOST_TEST((cause.code == code::data_loss && cause.origin == first.member && cause.reported));
  BOOST_TEST(cause.message == "loud");
  BOOST_TEST(heard[second.incarnation].empty());
}

BOOST_AUTO_TEST_CASE(a_failure_fails_wait_for_all_for_early_and_late_alike) {
  join_all();
  const auto& early = ask(first, wait_for_all{});
  ask(second, wait_for_all{});
  ask(spare, wait_for_all{});
  ask(second, report_error{code::data_loss, "lost"});
  BOOST_TEST(early.outcome() == "internal");
  BOOST_TEST(ask(chief, wait_for_all{}).outcome() == "internal");
  for (const auto& who : {chief, spare, first})
    BOOST_TEST(heard[who.incarnation].size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_latecomer_hears_of_a_failure_once_and_one_that_comes_back_does_not) {
  ask(first, join_group{});
  ask(first, report_error{code::data_loss, "lost"});
  ask(second, join_group{});
  BOOST_TEST(ask(second, get_key{"address"}).outcome() == "data_loss");
  heard[second.incarnation].clear();
  ask(second, join_group{});
  BOOST_TEST(heard[second.incarnation].empty());
  ask(second, reset_member{});
  ask(second, join_group{});
  BOOST_TEST(ask(second, get_key{"address"}).outcome() == "waiting");
}

BOOST_AUTO_TEST_CASE(news_of_a_failure_that_was_lost_comes_again_after_a_restart) {
  join_all();
  deaf = true;
  ask(first, report_error{code::data_loss, "loud"});
  restart();
  BOOST_TEST(heard[chief.incarnation].at(0).message == "loud");
}

BOOST_AUTO_TEST_CASE(reset_clears_an_error_and_needs_a_member_that_is_not_disconnected) {
  BOOST_TEST(ask(first, reset_member{}).outcome() == "failed_precondition");
  join_all();
  ask(first, report_error{code::internal, "no"});
  const auto next = incarnate("worker", 0);
  BOOST_TEST(ask(next, reset_member{}).outcome() == "ok");
  BOOST_TEST(states() == "cc-c");
  BOOST_TEST(ask(next, join_group{}).outcome() == "ok");
  // The one that it replaced still sends heartbeats, and must not take it down.
  pass(30s);
  BOOST_TEST(states() == "cccc");
}

BOOST_AUTO_TEST_CASE(shutdown_is_a_barrier_only_with_a_timeout) {
  join_all();
  BOOST_TEST(ask(first, shut_down{}).outcome() == "ok");
  BOOST_TEST(states() == "cc-c");
  rules.shutdown_ms = 5000;
  remake();
  join_all();
  const auto& early = ask(first, shut_down{});
  ask(second, shut_down{});
  ask(spare, shut_down{});
  BOOST_TEST(early.outcome() == "waiting");
  BOOST_TEST(states() == "cccc");
  BOOST_TEST(ask(chief, shut_down{}).outcome() == "ok");
  BOOST_TEST(early.outcome() == "ok");
  BOOST_TEST(states() == "----");
}

BOOST_AUTO_TEST_CASE(a_shutdown_that_expires_disconnects_arrivals_and_fails_the_absent) {
  rules.shutdown_ms = 5000;
  remake();
  join_all();
  const auto& early = ask(first, shut_down{});
  pass(5s);
  BOOST_TEST(early.outcome() == "deadline_exceeded");
  BOOST_TEST(states() == "ff-f");
  BOOST_TEST((heard[chief.incarnation].at(0).code == code::internal));
}

BOOST_AUTO_TEST_CASE(members_outlast_a_restart_and_one_that_died_meanwhile_is_found) {
  join_all();
  client.carry_out(troupe::coordinator::drop_member{first.incarnation});
  restart();
  BOOST_TEST(states() == "cccc");
  pass(20s);
  BOOST_TEST(states() == "ccfc");
}

BOOST_AUTO_TEST_CASE(a_group_is_made_once_and_goes_after_an_hour_out_of_use) {
  BOOST_TEST(ask({"g"}, rules).outcome() == "ok");
  BOOST_TEST(ask({"g"}, create_group{{{"other", 1}}, 10'000}).outcome() == "already_exists");
  for (const auto& bad : {create_group{{}, 10'000}, create_group{{{"a", -1}}, 10'000},
                          create_group{{{"a", 1}, {"a", 1}}, 10'000}, create_group{{{"a", 1}}, 0},
                          create_group{{{"a", 100'001}}, 10'000}})
    BOOST_TEST(ask({"h"}, bad).outcome() == "invalid_argument");
  ask(first, insertion("key"));
  sweep(59min);
  BOOST_TEST(states() == "----");
  sweep(3min);
  BOOST_TEST(ask({"g"}, report_group{}).outcome() == "not_found");
  BOOST_TEST(disk.empty());
}

BOOST_AUTO_TEST_SUITE_END()
