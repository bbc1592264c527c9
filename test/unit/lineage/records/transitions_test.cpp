#include "lineage/records/actor_record.hpp"

#include "support/stops.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_AUTO_TEST_SUITE(transitions_test)

BOOST_AUTO_TEST_CASE(a_task_is_in_one_place_at_a_time) {
  task_record task;
  task.wait_for_node();
  task.place_on(2);
  BOOST_TEST(contains(broken_by([&] { task.place_on(1); }), "one place at a time"));
  BOOST_TEST(contains(broken_by([&] { task.wait_for_input(); }), "one place at a time"));
  BOOST_TEST(task.take_back());
  BOOST_TEST(!task.take_back());
  task.wait_for_input();
  BOOST_TEST(contains(broken_by([&] { task.place_on(1); }), "has its inputs"));
}

BOOST_AUTO_TEST_CASE(a_call_is_admitted_once_and_never_placed) {
  task_record call;
  call.spec = call_spec(1, 2);
  BOOST_TEST(contains(broken_by([&] { call.place_on(1); }), "only a task"));
  call.admit();
  BOOST_TEST(contains(broken_by([&] { call.admit(); }), "one place at a time"));
  BOOST_TEST(contains(broken_by([&] { call.take_back(); }), "keeps its place"));
}

BOOST_AUTO_TEST_CASE(an_actor_has_one_incarnation_at_a_time) {
  actor_record actor;
  BOOST_TEST(contains(broken_by([&] { actor.begin_serving(); }), "begins to serve"));
  actor.place_on(1);
  actor.begin_serving();
  BOOST_TEST(!actor.in_transit());
  BOOST_TEST(contains(broken_by([&] { actor.start_again(); }), "one incarnation at a time"));
  BOOST_TEST(contains(broken_by([&] { actor.die(crash()); }), "between incarnations"));
  actor.begin_shutdown(shutdown_mode::moving);
  BOOST_TEST((actor.moving() && actor.in_transit()));
  actor.go_down();
  BOOST_TEST((actor.awaits_order() && !actor.node() && !actor.leaving()));
  BOOST_TEST(contains(broken_by([&] { actor.go_down(); }), "ends once"));
  actor.start_again();
  BOOST_TEST(actor.restarts() == 1);
}

BOOST_AUTO_TEST_CASE(an_actor_that_has_died_only_replays) {
  actor_record actor;
  actor.die(crash());
  BOOST_TEST(contains(broken_by([&] { actor.die(crash()); }), "dies once"));
  BOOST_TEST(contains(broken_by([&] { actor.start_again(); }), "only replays"));
  actor.replay.replay_only = true;
  actor.start_again();
  actor.place_on(1);
  BOOST_TEST(contains(broken_by([&] { actor.begin_serving(); }), "only a live actor"));
  BOOST_TEST(contains(broken_by([&] { actor.finish(); }), "died and stopped"));
}

BOOST_AUTO_TEST_SUITE_END()
