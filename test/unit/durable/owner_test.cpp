#include "unit/durable/rig.hpp"

using namespace test;
using namespace troupe;
using namespace protocol;

BOOST_FIXTURE_TEST_SUITE(owner_test, shard_rig)

BOOST_AUTO_TEST_CASE(a_call_runs_at_once_and_its_result_is_stored_before_it_is_told) {
  call(2);
  BOOST_TEST(sent.take<delivered>(host).size() == 1U);
  report({.results = {{id(2), carried(), {}, 7}}});
  BOOST_TEST(sent.take<answered>(caller).empty());
  store();
  BOOST_TEST(sent.numbers<answered>(caller) == list{2});
}

BOOST_AUTO_TEST_CASE(an_owner_whose_epoch_is_closed_neither_writes_nor_answers) {
  for (const bool writes : {false, true}) {
    const auto before = table.disk;
    call(2);
    table.admit_only({});
    report(
        {.results = {{id(2), carried()}}, .checkpoint = writes ? carried_value("new") : nullptr});
    store();
    BOOST_TEST(sent.take<answered>(caller).empty());
    BOOST_TEST(sent.take<disowned>(caller).size() == 1U);
    BOOST_TEST((table.disk == before));
    restart();
    start_host();
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_changes_nothing_is_answered_by_its_grant_and_not_stored) {
  const auto before = table.disk;
  call(2);
  report({.results = {{id(2), carried()}}});
  store();
  BOOST_TEST((sent.take<answered>(caller).at(0).grant == grant));
  BOOST_TEST((table.disk == before));
}

BOOST_AUTO_TEST_CASE(no_later_owner_runs_a_call_again_that_was_taken_over_and_changed_nothing) {
  // The step at which its caller's next host sends it.
  for (const int when : {0, 1, 2, 3}) {
    const int number = 2 + when;
    const std::array<std::function<void()>, 4> steps{
        [&] { call(number); },
        [&] {
          report({.results = {{id(number), carried()}}});
        },
        [&] { store(); }, [&] { store(); }};
    const auto before = table.disk;
    for (const int step : {0, 1, 2, 3}) {
      if (step == when) {
        sent = {};
        auto again = request_for(number);
        again.is_taken_over = true;
        from(caller, again);
      }
      BOOST_TEST((step < when || sent.take<answered>(caller).empty() || table.disk != before));
      steps.at(step)();
    }
    restart();
    call(number);
    start_host();
    BOOST_TEST(sent.take<delivered>(host).empty());
    BOOST_TEST(sent.numbers<answered>(caller) == list{number});
  }
}

BOOST_AUTO_TEST_CASE(after_a_restart_finished_calls_are_replayed_and_a_resent_one_counts_once) {
  log_a_call();
  restart();
  call(2);
  call(3);
  start_host();
  BOOST_TEST(sent.numbers<answered>(caller) == list{2});
  BOOST_TEST(adopted.calls.size() == 1U);
  BOOST_TEST(sent.take<delivered>(host).size() == 1U);
  call(3, 99);
  BOOST_TEST(contains(error(), "cannot be undone"));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_and_confirmations_leave_only_the_group_and_its_state) {
  log_a_call();
  call(3);
  report({.results = {{id(3), carried()}}, .checkpoint = carried_value("new")});
  store();
  for (const int each : {2, 3})
    from(caller, confirm{group, 0, id(each)});
  pass(1min);
  BOOST_TEST(table.disk.size() == 2U);
}

BOOST_AUTO_TEST_CASE(checkpoints_do_not_pile_up_behind_a_slow_commit) {
  for (int i = 0; i < 100; ++i)
    report({.checkpoint = carried_value(std::to_string(i))});
  from({}, table.run(std::exchange(round, std::nullopt).value()));
  BOOST_TEST(round.value().changes.size() == 1U);
}

BOOST_AUTO_TEST_CASE(the_receipts_of_a_job_that_is_away_go_after_an_hour) {
  call(2);
  report({.results = {{id(2), carried()}}, .checkpoint = carried_value("new")});
  store();
  owner->link_lost(caller);
  pass(59min);
  BOOST_TEST(table.disk.size() == 3U);
  pass(2min);
  BOOST_TEST(table.disk.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_stored_call_that_is_sent_again_and_given_up_before_its_load_runs_once) {
  call(2);
  report({.started = id(2)});
  store();
  fault = storage_fault::unavailable;
  restart();
  fault = storage_fault::none;
  owner->set_time(now += 1s, 0);
  settle();
  // The shard opens, and its actor has yet to be loaded.
  from({}, table.run(std::exchange(round, std::nullopt).value()));
  call(2);
  from(caller, confirm{group, 0, id(2)});
  store();
  start_host();
  BOOST_TEST(sent.take<delivered>(host).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_host_of_an_earlier_run_is_not_heard) {
  const auto earlier = hosts.back().run;
  restart();
  call(2);
  from(host, host_ready{earlier});
  report({.results = {{id(2), carried()}}});
  store();
  BOOST_TEST(sent.take<adopt>(host).empty());
  BOOST_TEST(sent.take<answered>(caller).empty());
}

BOOST_AUTO_TEST_CASE(two_hosts_of_one_caller_are_both_answered_and_only_its_own_sets_off_a_timer) {
  constexpr link_id earlier{50};
  const auto method = codec::encode(portable_call{});
  for (const auto& [link, job] : {std::pair(caller, 100), {earlier, 101}})
    from(link, request{group, grant, "", {id(2), id(job), "row"}, task_kind::call, method});
  from(earlier,
       request{
           group, grant, "", {id(3), id(101), "row"}, task_kind::call, method, true, false, id(3)});
  BOOST_TEST(sent.take<delivered>(host).size() == 1U);
  report({.results = {{id(2), carried()}}});
  store();
  BOOST_TEST(
      (sent.numbers<answered>(caller) == list{2} && sent.numbers<answered>(earlier) == list{2}));
}

BOOST_AUTO_TEST_CASE(a_host_that_cannot_start_fails_the_calls_and_keeps_the_state) {
  call(2);
  for (std::size_t started = 0; std::exchange(started, hosts.size()) != hosts.size();)
    end_host("exited with status 127");
  BOOST_TEST(contains(error(), "status 127"));
  BOOST_TEST(table.disk.contains(key_of(durable::row_kind::state, group, 0, "")));
}

BOOST_AUTO_TEST_CASE(a_call_that_ends_every_host_fails_in_the_end) {
  call(2);
  for (int deaths = 0; deaths < 9; ++deaths) {
    end_host();
    start_host();
    report({.serving = true});
  }
  BOOST_TEST(contains(error(), "its process on node a was killed"));
}

BOOST_AUTO_TEST_CASE(a_refusal_does_not_show_that_the_actor_is_back) {
  restart();
  start_host();
  call(2);
  report({.results = {{id(2), failed_value({.kind = failure_kind::refused})}}});
  pass(1s);
  BOOST_TEST(!registry->status().detached.at(0).serving);
  report({.serving = true});
  BOOST_TEST(registry->status().detached.at(0).serving);
}

BOOST_AUTO_TEST_CASE(callers_hear_of_a_full_disk_and_their_calls_wait_for_room) {
  fault = storage_fault::full;
  call(2);
  report({.results = {{id(2), carried()}}, .checkpoint = carried_value("new")});
  pass(5s);
  BOOST_TEST(sent.take<owner_trouble>(caller).at(0).text == "the disk is full");
  BOOST_TEST(sent.take<answered>(caller).empty());
  fault = storage_fault::none;
  pass(1s);
  BOOST_TEST(sent.take<owner_trouble>(caller).at(0).text.empty());
  BOOST_TEST(sent.numbers<answered>(caller) == list{2});
}

BOOST_AUTO_TEST_CASE(a_large_state_that_does_not_fit_fails_its_call_and_is_not_kept) {
  const auto before = table.disk;
  fault = storage_fault::full;
  call(2);
  report({.results = {{id(2), carried()}}, .checkpoint = carried_value(std::string(100'000, 'x'))});
  store();
  pass(3s);
  BOOST_TEST(contains(error(), "the disk is full"));
  fault = storage_fault::none;
  pass(1s);
  BOOST_TEST((table.disk == before));
}

BOOST_AUTO_TEST_SUITE_END()
