#include "unit/lineage/tracker_rig.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;

namespace {

struct tracking : tracker_rig {
  /// Actor 1 made object 2, and now restarts on node b.
  void lose_a_result_from_before_the_checkpoint() {
    spawn(1);
    call(2, 1, 100);
    from(a, finished{id(1), carried(), 0}, finished{id(2), in_store(100'000), 1, 7},
         checkpointed{id(1), carried()});
    lose(a);
    pass(1s);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(tracker_test, tracking)

BOOST_AUTO_TEST_CASE(tasks_are_spread_by_load_once_their_inputs_exist) {
  submit(spec(1));
  submit(spec(2));
  submit(spec(3, {1, 2}));
  BOOST_TEST(sent.numbers<assign>(a) == list{1});
  BOOST_TEST(sent.numbers<assign>(b) == list{2});
  from(a, finished{id(1), carried(), 0});
  BOOST_TEST(sent.numbers<assign>(a).empty());
  from(b, finished{id(2), in_store(1000), 1});
  BOOST_TEST(sent.numbers<assign>(b) == list{3}); // Where its large input is.
}

BOOST_AUTO_TEST_CASE(the_first_result_wins_and_a_later_copy_is_dropped) {
  submit(spec(1));
  from(a, finished{id(1), carried(), 0});
  from(b, finished{id(1), in_store(9), 4});
  BOOST_TEST(sent.numbers<resolved>(driver) == list{1});
  BOOST_TEST(sent.numbers<drop>(b) == list{1});
}

BOOST_AUTO_TEST_CASE(an_object_lives_while_a_node_a_task_or_a_value_holds_it) {
  from(a, stored{id(1), in_store(9), 7});
  from(a, stored{id(2), carried({1}), 0});
  submit(spec(3, {2}));
  from(a, release{id(1)});
  from(a, release{id(2)});
  from(driver, release{id(3)});
  from(b, hold{id(1)});
  from(a, finished{id(3), carried(), 0});
  BOOST_TEST(objects().size() == 1U);
  BOOST_TEST(sent.take<drop>(a).empty());
  lose(b);
  BOOST_TEST(objects().size() == 0U);
  BOOST_TEST(sent.take<drop>(a).at(0).serial == 7U);
}

BOOST_AUTO_TEST_CASE(only_a_culprit_uses_up_retries) {
  submit(spec_with(1, {.node = "a", .retries = 1}));
  from(a, interrupted{id(1), blame::bystander, nullptr});
  from(a, interrupted{id(1), blame::suspect, crash()});
  from(a, interrupted{id(1), blame::culprit, crash()});
  const auto attempts = sent.take<assign>(a);
  BOOST_REQUIRE_EQUAL(attempts.size(), 4);
  BOOST_TEST(!attempts[1].alone);
  BOOST_TEST(attempts[2].alone);
  BOOST_TEST(attempts[3].attempt == 3);
  from(a, interrupted{id(1), blame::culprit, crash()});
  BOOST_TEST(contains(driver_failure().text, "no retries left"));
}

BOOST_AUTO_TEST_CASE(a_node_that_no_longer_has_a_task_cannot_restart_it) {
  submit(spec(1));
  lose(a);
  BOOST_TEST(sent.numbers<assign>(b) == list{1});
  from(a, finished{id(1), carried(), 0});
  from(driver, interrupted{id(1), blame::culprit, crash()});
  BOOST_TEST(sent.take<assign>(b).empty());
  BOOST_TEST(sent.take<resolved>(driver).empty());
}

BOOST_AUTO_TEST_CASE(an_idle_node_gets_what_a_busy_one_sheds) {
  from(a, submitted{spec(1), true});
  from(a, node_load{.queued = 1});
  from(b, node_load{.free = {.cpus = 1}});
  BOOST_TEST(sent.take<shed>(a).size() == 1U);
  from(a, surrendered{{id(1)}, true});
  BOOST_TEST(sent.numbers<assign>(b) == list{1});
  BOOST_TEST(sent.take<shed>(a).empty()); // It is not idle, though it has yet to say so.
}

BOOST_AUTO_TEST_CASE(a_refused_theft_is_not_tried_again_until_the_next_tick) {
  from(a, node_load{.queued = 1});
  from(b, node_load{.free = {.cpus = 1}});
  from(a, surrendered{{}, true});
  BOOST_TEST(sent.take<shed>(a).size() == 1U);
  state.tick();
  state.flush(sent);
  BOOST_TEST(sent.take<shed>(a).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_call_that_lacks_an_input_holds_up_only_its_caller) {
  spawn(1);
  submit(spec_with(2, {.node = "b"}));
  call(3, 1, 100, {2});
  call(4, 1, 100);
  call(5, 1, 200);
  BOOST_TEST(sent.numbers<assign>(a) == (list{1, 5}));
  from(b, finished{id(2), carried(), 0});
  BOOST_TEST(sent.numbers<assign>(a) == (list{3, 4}));
}

BOOST_AUTO_TEST_CASE(an_actor_is_retired_after_its_last_handle_and_call) {
  spawn(1);
  call(2, 1, 100);
  from(a, finished{id(1), carried(), 0});
  from(driver, release{id(1)});
  BOOST_TEST(sent.take<retire_actor>(a).empty());
  from(a, finished{id(2), carried(), 0});
  BOOST_TEST(sent.numbers<retire_actor>(a) == list{1});
}

BOOST_AUTO_TEST_CASE(calls_that_share_a_bulky_input_go_out_a_few_megabytes_at_a_time) {
  spawn(1);
  from(a, stored{id(2), std::make_shared<value>(value{.bytes = std::string(60'000, 'x')}), 0});
  for (int i = 10; i < 1010; ++i)
    call(i, 1, 5000, {2});
  from(driver, question<q::cancel>{{id(1000)}});
  list run;
  for (auto out = sent.numbers<assign>(a); !out.empty(); out = sent.numbers<assign>(a)) {
    BOOST_TEST(out.size() < 200U);
    for (const int each : out)
      from(a, finished{id(run.emplace_back(each)), carried(), 0});
  }
  BOOST_TEST(run.size() == 1000U); // The constructor, and all calls but the cancelled one.
  BOOST_TEST(std::is_sorted(run.begin(), run.end()));
}

BOOST_AUTO_TEST_CASE(a_cancelled_task_whose_worker_dies_is_not_rerun) {
  submit(spec(1));
  from(driver, question<q::cancel>{{id(1)}, 5});
  BOOST_TEST(sent.numbers<abort_task>(a) == list{1});
  BOOST_TEST(sent.take<answer>(driver).empty());
  from(a, interrupted{id(1), blame::bystander, nullptr});
  BOOST_TEST((driver_failure().kind == failure_kind::cancelled));
  BOOST_TEST(codec::decode<bool>(sent.take<answer>(driver).at(0).payload));
}

BOOST_AUTO_TEST_CASE(work_waits_thirty_seconds_for_a_node_that_is_down) {
  lose(b);
  submit(spec_with(1, {.needs = {.gpus = 1}}));
  for (const auto waited : {29s, 31s}) {
    BOOST_TEST(sent.take<resolved>(driver).empty());
    state.set_time(instant(waited), 0);
    state.tick();
    state.flush(sent);
  }
  BOOST_TEST((driver_failure().kind == failure_kind::unschedulable));
}

BOOST_AUTO_TEST_CASE(an_error_is_logged_once_if_nobody_read_it_or_inherited_it) {
  submit(spec(1));
  submit(spec(2, {1}));
  submit(spec(3));
  from(a, finished{id(1), crash(), 0});
  from(b, finished{id(3), crash(), 0});
  from(driver, error_read{id(3)});
  from(driver, question<q::close_job>{});
  BOOST_TEST(warnings.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_stop_waits_for_the_constructor_so_that_a_lost_node_cannot_skip_that) {
  tracker_rig h;
  h.spawn(1);
  auto stop = call_spec(2, 1);
  stop.kind = task_kind::stop;
  h.submit(stop);
  BOOST_TEST(h.sent.numbers<assign>(a) == list{1});
  h.lose(a);
  BOOST_TEST(h.sent.numbers<assign>(b) == list{1});
  BOOST_TEST(h.sent.take<resolved>(driver).empty());
}

BOOST_AUTO_TEST_CASE(a_drain_tries_again_to_copy_what_nobody_had_room_for) {
  from(a, stored{id(1), in_store(100'000), 1}, draining{1});
  for (int tries = 0; tries < 2; ++tries) {
    pass(1s);
    BOOST_TEST(sent.numbers<replicate_object>(b) == list{1});
    from(b, not_copied{id(1), crash()});
    BOOST_TEST(sent.numbers<replicate_object>(driver) == list{1});
    from(driver, not_copied{id(1), crash()});
  }
}

BOOST_AUTO_TEST_CASE(a_drained_node_that_gets_work_after_all_hears_at_once_that_it_must_stay) {
  from(b, draining{1});
  submit(spec_with(1, {.needs = {.gpus = 1}}));
  pass(1s);
  BOOST_TEST(sent.take<drain_report>(b).at(0).clear());
  pass(limits::placement_wait);
  BOOST_TEST(sent.numbers<assign>(b) == list{1});
  BOOST_TEST(sent.take<drain_report>(b).at(0).tasks == 1U);
  from(b, finished{id(1), carried(), 0});
  pass(1s);
  BOOST_TEST(sent.take<drain_report>(b).at(0).clear());
}

BOOST_AUTO_TEST_CASE(a_drain_that_finds_no_room_leaves_an_object_its_lineage) {
  submit(spec(1));
  from(a, finished{id(1), in_store(100'000), 1}, draining{1});
  pass(1s);
  from(b, not_copied{id(1), crash()});
  from(driver, not_copied{id(1), failed_value({.text = "the disk is full", .node = "driver"})});
  lose(a);
  from(driver, locate{id(1), 0});
  BOOST_TEST(sent.numbers<assign>(b) == list{1});
}

BOOST_AUTO_TEST_CASE(a_holder_that_is_out_of_reach_does_not_cost_an_object_its_lineage) {
  submit(spec(1));
  from(a, finished{id(1), in_store(100'000), 1});
  from(b, locate{id(1), 3});
  BOOST_TEST(sent.numbers<replicate_object>(driver) == list{1});
  from(driver, not_copied{id(1), failed_value({.text = "no answer"})});
  lose(a);
  from(driver, locate{id(1), 0});
  BOOST_TEST(sent.numbers<assign>(b) == list{1});
}

BOOST_AUTO_TEST_CASE(a_moving_actor_is_cut_short_when_something_that_it_made_must_be_rebuilt) {
  lose_a_result_from_before_the_checkpoint();
  from(b, finished{id(1), carried(), 0}, replayed{id(1)}, draining{1});
  pass(1s);
  BOOST_TEST(sent.take<retire_actor>(b).at(0).moves);
  from(b, locate{id(2), 0});
  BOOST_TEST(!sent.take<retire_actor>(b).at(0).moves);
}

BOOST_AUTO_TEST_CASE(
    a_replay_for_a_lost_object_outlasts_its_neighbours_crashes_but_not_endless_kills) {
  const actor_ended killed{id(1), ending::crashed, failure_in(*crash())};
  lose_a_result_from_before_the_checkpoint();
  from(b, finished{id(1), carried(), 0}, replayed{id(1)}, locate{id(2), 0});
  sent = {};
  from(b, actor_ended{id(1), ending::retired, {}});
  for (int deaths = 0; deaths < 8; ++deaths) {
    BOOST_TEST(sent.take<assign>(b).at(0).alone == (deaths >= 4));
    BOOST_TEST(sent.take<located>(b).empty());
    from(b, killed);
  }
  BOOST_TEST(
      contains(describe(failure_in(*sent.take<located>(b).at(0).loss)), "cannot be rebuilt"));
}

BOOST_AUTO_TEST_CASE(a_named_actor_that_cannot_start_is_logged_at_once_as_its_name_tells_nothing) {
  auto named = spec_with(1, {.name = "clerk", .needs = {}, .node = "a"});
  named.kind = task_kind::construct;
  submit(named);
  from(a,
       actor_ended{id(1), ending::unable, {.kind = failure_kind::object_lost, .text = "no room"}});
  BOOST_TEST(contains(warnings.at(0), "no room"));
}

BOOST_AUTO_TEST_SUITE_END()
