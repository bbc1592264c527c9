// What the tracker keeps for reruns, rebuilds and replays, and when it lets go.
#include "unit/lineage/tracker_rig.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;

namespace {

/// Task 1 runs on node b, and actor 2 lives on node a.
struct parent_and_actor : tracker_rig {
  parent_and_actor() {
    submit(spec_with(1, {.node = "b"}));
    spawn(2);
    from(a, finished{id(2), carried(), 0});
    sent = {};
  }

  static object_id child(std::uint64_t step) {
    id_source ids(id(1));
    ids.seek(step - 1);
    return ids.next();
  }

  void step(std::uint64_t number, task_spec made, bool repeats = false) {
    made.id = child(number);
    made.parent = id(1);
    made.step = number;
    made.function = function_id{7};
    from(b, submitted{std::move(made), false, repeats});
  }

  void call_and_drop(std::uint64_t number, const value_ptr& result) {
    step(number, call_spec(0, 2));
    from(a, finished{child(number), result, is_stored(result) ? number : 0, 1});
    from(b, release{child(number)});
  }

  void interrupt() { from(b, interrupted{id(1), blame::culprit, crash()}); }
};

value_ptr text(std::size_t size) {
  return std::make_shared<value>(value{.bytes = std::string(size, 'x')});
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(reruns_test, parent_and_actor)

BOOST_AUTO_TEST_CASE(a_late_request_for_a_copy_rebuilds_nothing_that_has_been_let_go) {
  const auto large = std::make_shared<value>(value{.kind = value_kind::stored, .stored_size = 1});
  submit(spec_with(10, {.node = "a"}));
  from(a, finished{id(10), large, 1});
  auto user = spec_with(11, {.node = "a"});
  user.inputs = {id(10)};
  submit(user);
  from(a, finished{id(11), large, 2});
  from(driver, release{id(10)});
  BOOST_REQUIRE(objects().at(id(10)).dormant);
  BOOST_REQUIRE(objects().at(id(10)).lost());
  sent = {};
  from(b, locate{id(10), 0});
  BOOST_TEST(sent.take<assign>(a).empty());
  BOOST_TEST(is_failure(sent.take<located>(b).at(0).loss));
}

BOOST_AUTO_TEST_CASE(a_drains_failed_copy_is_not_taken_for_a_failed_replay) {
  call(10, 2, 0);
  from(a, finished{id(10), in_store(1), 1, 1});
  lose(a);
  BOOST_REQUIRE(objects().at(id(10)).lineage->owed);
  from(b, not_copied{id(10), crash()});
  BOOST_TEST(!objects().at(id(10)).obstacle());
  from(b, not_copied{id(10), crash(), true});
  BOOST_TEST(is_failure(objects().at(id(10)).obstacle()));
}

BOOST_AUTO_TEST_CASE(a_put_that_a_failed_rerun_does_not_repeat_is_lost_by_that_failure) {
  call(10, 2, 0);
  from(a, stored{id(20), in_store(1), 1, {id(2), 1, 0}});
  from(driver, hold{id(20)});
  lose(a);
  from(b, finished{id(2), carried(), 0});
  from(b, replayed{id(2)});
  from(b,
       finished{id(10), failed_value({.kind = failure_kind::object_lost, .text = "no room"}), 0});
  BOOST_TEST(contains(error_of(*objects().find(id(20))), "no room"));
}

BOOST_AUTO_TEST_CASE(a_result_that_the_driver_brings_back_outlasts_a_rerun_of_its_task) {
  from(b, stored{child(1), in_store(1), 1, {id(1), 1, 0}});
  from(a, hold{child(1)});
  from(b, finished{id(1), text(3), 0});
  from(driver, release{id(1)});
  BOOST_REQUIRE(objects().find(id(1)) == nullptr);
  lose(b);
  sent = {};
  from(a, locate{child(1), 0});
  BOOST_REQUIRE(sent.take<assign>(a).size() == 1U);
  from(driver, stored{id(1), text(3), 0});
  from(a, finished{id(1), crash(), 0});
  from(a, watch{id(1)});
  BOOST_TEST(sent.take<resolved>(a).at(0).contents->bytes == "xxx");
}

BOOST_AUTO_TEST_CASE(dropped_results_go_to_disk_and_are_told_again) {
  for (std::uint64_t i = 1; i <= 1000; ++i)
    call_and_drop(i, text(i));
  BOOST_TEST(objects().size() == 2U);
  BOOST_TEST(!disk.empty());
  interrupt();
  sent = {};
  for (std::uint64_t i = 1; i <= 1000; ++i) {
    step(i, call_spec(0, 2), true);
    BOOST_TEST(sent.take<resolved>(b).at(0).contents->bytes.size() == i);
  }
  BOOST_TEST(sent.take<assign>(a).empty());
}

BOOST_AUTO_TEST_CASE(a_damaged_journal_stops_the_rerun_and_repeats_nothing) {
  for (std::uint64_t i = 1; i <= 10; ++i)
    call_and_drop(i, text(60'000));
  disk.at(0)[100] ^= 1;
  interrupt();
  sent = {};
  step(1, call_spec(0, 2), true);
  step(2, call_spec(0, 2), true);
  BOOST_TEST(contains(sent.take<abort_task>(b).at(0).cause.text, "damaged"));
  BOOST_TEST(sent.take<assign>(a).empty());
}

BOOST_AUTO_TEST_CASE(a_damaged_log_of_calls_ends_its_actor_loudly) {
  for (int i = 10; i < 20; ++i) {
    auto bulky = call_spec(i, 2);
    bulky.arguments.resize(60'000);
    submit(bulky);
    from(a, finished{id(i), carried(), 0, 1});
  }
  disk.at(0).resize(1000);
  lose(a);
  sent = {};
  call(30, 2, 0);
  from(b, finished{id(2), carried(), 0});
  from(b, actor_ended{id(2), ending::retired, {}});
  BOOST_TEST(sent.take<assign>(b).empty());
  BOOST_TEST(contains(driver_failure().text, "cannot be recovered from its log of calls"));
}

BOOST_AUTO_TEST_CASE(a_task_whose_journal_outgrows_its_limit_frees_it_and_is_not_rerun) {
  for (std::uint64_t i = 1; i <= 3; ++i) {
    pass(1s);
    BOOST_TEST(sent.take<drop>(a).empty());
    call_and_drop(i, in_store(budget / 3 * 2));
  }
  pass(1s);
  BOOST_TEST(sent.take<drop>(a).size() == 3U);
  interrupt();
  BOOST_TEST(contains(driver_failure().text, "cannot be rerun"));
}

BOOST_AUTO_TEST_CASE(a_rerun_under_way_keeps_its_journal_even_if_that_outgrows_its_limit) {
  call_and_drop(1, in_store(budget / 2));
  step(2, call_spec(0, 2));
  step(3, call_spec(0, 2));
  from(a, finished{child(2), in_store(budget), 2, 1});
  from(b, release{child(2)});
  interrupt();
  sent = {};
  for (std::uint64_t i = 1; i <= 3; ++i) {
    step(i, call_spec(0, 2), true);
    pass(1s);
  }
  BOOST_TEST(sent.take<resolved>(b).size() == 2U);
  BOOST_TEST(sent.take<assign>(a).empty());
}

BOOST_AUTO_TEST_CASE(a_rerun_does_not_get_a_blank_actor_in_place_of_one_that_stopped) {
  step(1, actor_spec(0));
  from(a, finished{child(1), carried(), 0});
  from(b, release{child(1)});
  BOOST_TEST(sent.take<retire_actor>(a).size() == 1U);
  from(a, actor_ended{child(1), ending::retired, {}});
  pass(1s);
  interrupt();
  sent = {};
  step(1, actor_spec(0), true);
  auto late = call_spec(0, 0);
  late.actor = child(1);
  step(2, late);
  BOOST_TEST(sent.take<assign>(a).empty());
  BOOST_TEST((failure_in(*sent.take<resolved>(b).at(1).contents).kind == failure_kind::actor_died));
}

BOOST_AUTO_TEST_CASE(a_cancelled_rerun_repeats_no_call) {
  call_and_drop(1, carried());
  interrupt();
  from(driver, question<q::cancel>{{id(1)}});
  from(b, finished{id(1), failed_value(sent.take<abort_task>(b).at(0).cause), 0});
  sent = {};
  step(1, call_spec(0, 2), true);
  BOOST_TEST(sent.take<assign>(a).empty());
}

BOOST_AUTO_TEST_CASE(lineage_keeps_no_copy_that_it_can_make_again_and_goes_with_its_last_object) {
  from(b, stored{child(1), in_store(100), 5, {id(1), 1, 9}});
  auto reader = spec(0);
  reader.inputs = {child(1)};
  reader.settings = spec_with(0, {.node = "b", .retries = 1}).settings;
  step(2, reader);
  from(b, observed{child(2), 1, 0, "x"}, finished{child(2), in_store(100), 6});
  from(b, finished{id(1), in_store(100), 7}, release{child(1)}, release{child(2)});
  pass(1s);
  BOOST_TEST(sent.take<drop>(b).size() == 2U);
  BOOST_TEST(objects().size() == 4U);
  // What is left is a cycle: the task's journal names a child, whose input the task put.
  from(driver, release{id(1)});
  pass(1s);
  BOOST_TEST(objects().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_copy_on_the_driver_ends_the_need_for_lineage) {
  submit(spec_with(3, {.node = "a"}));
  from(a, finished{id(3), in_store(100), 1});
  submit(spec(4, {3}));
  from(a, finished{id(4), in_store(100), 2});
  from(driver, release{id(3)});
  pass(1s);
  BOOST_TEST(objects().size() == 4U);
  from(driver, copied{id(4), 1});
  pass(1s);
  BOOST_TEST(objects().size() == 3U);
}

BOOST_AUTO_TEST_CASE(a_cancel_that_came_too_late_does_not_cancel_a_rebuild) {
  from(driver, question<q::cancel>{{id(1)}});
  from(b, finished{id(1), in_store(100), 1});
  lose(b);
  from(driver, locate{id(1), 0});
  BOOST_TEST(sent.numbers<assign>(a) == list{1});
}

BOOST_AUTO_TEST_CASE(a_stop_whose_node_is_lost_does_not_run_its_destructor_again) {
  auto stop = call_spec(3, 2);
  stop.kind = task_kind::stop;
  submit(stop);
  lose(a);
  BOOST_TEST(sent.numbers<resolved>(driver) == list{3});
  BOOST_TEST(sent.take<assign>(b).empty());
}

BOOST_AUTO_TEST_CASE(an_actor_waits_for_its_only_node_until_somebody_waits_for_it) {
  auto picky = actor_spec(3);
  picky.settings = spec_with(0, {.needs = {.gpus = 1}}).settings;
  submit(picky);
  from(b, finished{id(3), carried(), 0});
  lose(b);
  pass(31s);
  pass(31s);
  sent = {};
  call(4, 3, 0);
  BOOST_TEST(sent.take<resolved>(driver).empty());
  pass(31s);
  BOOST_TEST((driver_failure().kind == failure_kind::unschedulable));
}

BOOST_AUTO_TEST_CASE(a_rebuild_that_actors_keep_from_its_gpu_fails_in_the_end) {
  submit(spec_with(3, {.needs = {.gpus = 1}}));
  from(b, finished{id(3), in_store(100), 1});
  lose(b);
  from(b, job_opened{{"b", "b:1", {.cpus = 1, .gpus = 1}, true}});
  from(driver, locate{id(3), 0});
  sent = {};
  from(b, crowded_out{id(3), {}});
  pass(29s);
  BOOST_TEST(sent.take<explain>(b).size() == 1U);
  from(b, crowded_out{id(3), {}});
  BOOST_TEST(sent.take<abort_task>(b).empty());
  pass(1s);
  from(b, crowded_out{id(3), {}});
  from(b, finished{id(3), failed_value(sent.take<abort_task>(b).at(0).cause), 0});
  BOOST_TEST(
      contains(failure_in(*sent.take<located>(driver).at(0).loss).text, "other actors have held"));
}

BOOST_AUTO_TEST_CASE(a_replay_whose_node_is_lost_starts_again_on_another) {
  auto picky = actor_spec(3);
  picky.settings = spec_with(0, {.needs = {.gpus = 1}}).settings;
  submit(picky);
  call(4, 3, 0);
  from(b, finished{id(3), carried(), 0}, finished{id(4), in_store(100), 1, 1},
       actor_ended{id(3), ending::exited, {}});
  from(driver, locate{id(4), 0});
  for (int round = 0; round < 2; ++round) {
    lose(b);
    sent = {};
    from(b, job_opened{{"b", "b:1", {.cpus = 1, .gpus = 1}, true}});
    from(driver, locate{id(4), 0});
    BOOST_TEST(sent.numbers<assign>(b) == list{3});
  }
}

BOOST_AUTO_TEST_CASE(a_stop_does_not_wait_out_a_back_off) {
  from(a, actor_ended{id(2), ending::crashed, {}, blame::culprit});
  from(a, actor_ended{id(2), ending::crashed, {}, blame::culprit});
  auto stop = call_spec(3, 2);
  stop.kind = task_kind::stop;
  submit(stop);
  BOOST_TEST(sent.numbers<resolved>(driver) == list{3});
}

BOOST_AUTO_TEST_CASE(nodes_that_cannot_reach_each_other_get_a_copy_by_way_of_the_driver) {
  from(a, stored{id(3), in_store(100), 1});
  from(b, locate{id(3), 3});
  BOOST_TEST(sent.numbers<replicate_object>(driver) == list{3});
  BOOST_TEST(sent.take<located>(b).empty());
  from(driver, copied{id(3), 1});
  from(b, locate{id(3), 4});
  pass(1s);
  BOOST_TEST(sent.take<located>(b).at(1).source == "");
}

BOOST_AUTO_TEST_SUITE_END()
