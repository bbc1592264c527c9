#include "unit/coordination/rig.hpp"

using namespace test;
using namespace co;

namespace {

arrive of_workers(const char* id, std::uint64_t generation = 0) {
  return {{id, generation}, {{"worker", 0}, {"worker", 1}}};
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(barriers_test, coordination_rig)

BOOST_AUTO_TEST_CASE(a_barrier_passes_when_all_have_come_and_a_repeat_counts_once) {
  std::vector<const pending_call*> calls;
  for (const auto& who : {first, first, second, spare})
    calls.emplace_back(&ask(who, arrive{{"b"}}));
  BOOST_TEST(calls[0]->outcome() == "waiting");
  calls.push_back(&ask(chief, arrive{{"b"}}));
  for (const auto* each : calls)
    BOOST_TEST(each->outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(the_first_call_fixes_the_deadline_to_the_millisecond) {
  const auto& early = ask(first, arrive{{"b"}}, 1234ms);
  pass(1s);
  const auto& late = ask(second, arrive{{"b"}}, 1h);
  pass(233ms);
  BOOST_TEST(early.outcome() == "waiting");
  pass(1ms);
  BOOST_TEST(early.outcome() == "deadline_exceeded");
  BOOST_TEST(late.outcome() == "deadline_exceeded");
}

BOOST_AUTO_TEST_CASE(a_member_that_beats_but_never_comes_is_named_to_all) {
  join_all();
  const std::vector calls{&ask(chief, arrive{{"b"}}, 60s), &ask(spare, arrive{{"b"}}, 60s),
                          &ask(first, arrive{{"b"}}, 60s)};
  pass(60s);
  for (const auto* each : calls)
    BOOST_TEST(each->message() == "barrier 'b' timed out after 60 s without worker/1");
  BOOST_TEST(states() == "cccc");
}

BOOST_AUTO_TEST_CASE(the_order_of_a_subset_does_not_matter) {
  const auto& early = ask(first, of_workers("b"));
  ask(second, arrive{{"b"}, {second.member, first.member, second.member}});
  BOOST_TEST(early.outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(a_call_that_does_not_match_fails_the_barrier_for_everyone) {
  const std::vector<std::pair<caller, std::vector<member_id>>> wrong{
      {second, {}}, {chief, of_workers("").members}, {second, {second.member, {"nobody", 0}}}};
  for (std::uint64_t round = 0; const auto& [who, members] : wrong) {
    const auto& early = ask(first, of_workers("b", ++round));
    BOOST_TEST(ask(who, arrive{{"b", round}, members}).outcome() == "invalid_argument");
    BOOST_TEST(early.outcome() == "invalid_argument");
    BOOST_TEST(ask(second, of_workers("b", round)).outcome() == "invalid_argument");
  }
}

BOOST_AUTO_TEST_CASE(a_participant_that_fails_or_leaves_breaks_its_barriers_alone) {
  join_all();
  const auto& with_second = ask(first, of_workers("b"));
  const auto& with_chief = ask(first, arrive{{"c"}, {first.member, chief.member}});
  ask(second, report_error{code::data_loss, "lost"});
  BOOST_TEST(with_second.outcome() == "internal");
  BOOST_TEST(contains(with_second.message(), "worker/1 reported an error: lost"));
  BOOST_TEST(ask(first, of_workers("later")).outcome() == "internal");
  BOOST_TEST(with_chief.outcome() == "waiting");
  ask(chief, shut_down{});
  BOOST_TEST(with_chief.outcome() == "internal");
}

BOOST_AUTO_TEST_CASE(removing_the_group_aborts_all_that_waits) {
  const std::vector calls{&ask(first, arrive{{"b"}}), &ask(first, wait_for_all{}),
                          &ask(first, get_key{"key"})};
  ask({"g"}, remove_group{});
  for (const auto* each : calls)
    BOOST_TEST(each->outcome() == "aborted");
}

BOOST_AUTO_TEST_CASE(cancel_reaches_present_and_later_callers_but_not_a_finished_barrier) {
  const auto& early = ask(first, of_workers("b"));
  for (const char* id : {"b", "unvisited"}) {
    BOOST_TEST(ask(chief, cancel_barrier{{id}}).outcome() == "ok");
    BOOST_TEST(ask(second, of_workers(id)).outcome() == "cancelled");
    BOOST_TEST(ask(chief, cancel_barrier{{id}}).outcome() == "failed_precondition");
  }
  BOOST_TEST(early.outcome() == "cancelled");
}

BOOST_AUTO_TEST_CASE(a_finished_id_gives_its_outcome_and_another_generation_waits) {
  ask(first, of_workers("passed"));
  ask(second, of_workers("passed"));
  ask(first, of_workers("expired"), 1s);
  pass(1s);
  restart();
  BOOST_TEST(ask(second, of_workers("passed")).outcome() == "ok");
  BOOST_TEST(ask(second, of_workers("expired")).outcome() == "deadline_exceeded");
  BOOST_TEST(ask(second, of_workers("passed", 1)).outcome() == "waiting");
}

BOOST_AUTO_TEST_CASE(finished_barriers_are_kept_for_an_hour_and_up_to_a_count) {
  join_all();
  const auto rows = disk.size();
  const auto alone = [&](std::uint64_t round) { return arrive{{"b", round}, {first.member}}; };
  ask(first, cancel_barrier{{"b", 500}});
  for (std::uint64_t round = 501; round < troupe::limits::finished_barriers + 500; ++round)
    ask(first, alone(round));
  sweep(59min);
  BOOST_TEST(ask(first, alone(500)).outcome() == "cancelled");
  for (std::uint64_t round = 0; round < 500; ++round)
    ask(first, alone(round));
  BOOST_TEST(disk.size() <= rows + troupe::limits::finished_barriers + 1);
  sweep(62min);
  BOOST_TEST(disk.size() <= rows);
}

BOOST_AUTO_TEST_CASE(a_barrier_in_progress_outlasts_a_restart_with_the_time_it_had_left) {
  const auto& passes = ask(first, of_workers("b"), 60s);
  const auto& expires = ask(first, of_workers("c"), 60s);
  pass(40s);
  restart();
  ask(second, of_workers("b"));
  BOOST_TEST(passes.outcome() == "ok");
  pass(20s);
  BOOST_TEST(expires.outcome() == "deadline_exceeded");
}

BOOST_AUTO_TEST_CASE(the_deadline_is_the_same_whoever_is_first_after_a_restart) {
  for (std::uint64_t round = 0; const auto timeout : {0s, 60s, 1000s}) {
    const auto& early = ask(first, arrive{{"b", ++round}}, 60s);
    pass(50s);
    const auto& late = ask(second, arrive{{"b", round}}, timeout);
    // So that the one who fixed the deadline is not there to bring it back.
    client.carry_out(troupe::coordinator::abandon_call{early.number, {code::cancelled, ""}});
    for (int times = 0; times < 2; ++times) {
      pass(2s);
      restart();
    }
    pass(6s - 1ms);
    BOOST_TEST(late.outcome() == "waiting");
    pass(1ms);
    BOOST_TEST(contains(late.message(), "timed out after 60 s without"));
  }
}

BOOST_AUTO_TEST_CASE(
    a_barrier_that_forms_anew_at_its_deadline_gives_the_others_time_to_come_again) {
  const auto& early = ask(first, of_workers("b"), 60s);
  pass(60s - 1ms);
  restart();
  pass(250ms);
  ask(second, of_workers("b"));
  BOOST_TEST(early.outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(terms_that_came_late_do_not_put_the_deadline_past_the_callers_own) {
  const auto& early = ask(first, of_workers("b"), 60s);
  pass(10s);
  tell_client(barrier_terms{early.number, {60'000, 60'000, true}});
  restart();
  pass(50s);
  BOOST_TEST(early.message() == "barrier 'b' timed out after 60 s without worker/1");
}

BOOST_AUTO_TEST_CASE(a_caller_with_less_time_leaves_alone_and_is_told_who_is_missing) {
  const std::vector three{first.member, second.member, chief.member};
  const auto& early = ask(first, arrive{{"b"}, three}, 60s);
  const auto& hasty = ask(second, arrive{{"b"}, three}, 2s);
  pass(1s);
  restart();
  pass(1s);
  BOOST_TEST(hasty.message() ==
             "this call timed out at barrier 'b', which is still without chief/0");
  const auto& stopped = ask(chief, arrive{{"b"}, three});
  client.carry_out(troupe::coordinator::abandon_call{stopped.number, {code::cancelled, ""}});
  ask(second, arrive{{"b"}, three});
  BOOST_TEST(early.outcome() == "waiting");
  ask(chief, arrive{{"b"}, three});
  BOOST_TEST(early.outcome() == "ok");
}

BOOST_AUTO_TEST_CASE(one_that_came_and_ran_out_of_time_is_not_blamed_for_one_that_never_came) {
  const std::vector three{first.member, second.member, chief.member};
  const auto& early = ask(first, arrive{{"b"}, three}, 60s);
  ask(chief, arrive{{"b"}, three}, 59s);
  pass(60s);
  BOOST_TEST(early.message() == "barrier 'b' timed out after 60 s without worker/1");
}

BOOST_AUTO_TEST_CASE(a_reset_breaks_a_barrier) {
  join_all();
  const auto& early = ask(first, of_workers("b"));
  ask(second, reset_member{});
  BOOST_TEST(early.message() == "barrier 'b' cannot pass: worker/1 was reset");
}

BOOST_AUTO_TEST_SUITE_END()
