#include "lineage/actors/call_queues.hpp"

#include "lineage/actors/actor_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(call_queues_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(an_actor_that_goes_down_gets_its_unfinished_calls_again_in_order) {
  auto& actor = *serving(1).actor;
  for (const int each : {2, 3, 4})
    job.actors.calls.enqueue(actor, *begin(call_spec(each, 1)).task);
  job.actors.calls.end(job.objects.at(id(2)), carried());
  told<assign>(a);
  BOOST_TEST(job.actors.calls.take_back(actor, {id(1), ending::crashed, {}, {}, id(3)})->id.low ==
             3U);
  job.actors.calls.send(actor);
  const auto again = told<assign>(a);
  BOOST_REQUIRE(again.size() == 2U);
  BOOST_TEST((again[0].spec.id == id(3) && again[0].attempt == 1 && again[1].attempt == 0));
}

BOOST_AUTO_TEST_CASE(a_held_call_that_ends_unblocks_its_caller) {
  auto& actor = *serving(1).actor;
  auto& blocked = begin(call_spec(2, 1));
  blocked.task->wait_for_input();
  job.actors.calls.enqueue(actor, *blocked.task);
  job.actors.calls.enqueue(actor, *begin(call_spec(3, 1)).task);
  BOOST_TEST(told<assign>(a).empty());
  job.actors.calls.end(blocked, crash());
  job.actors.calls.release(actor, job.actors.calls.unblocked.at(0).second);
  BOOST_TEST(told<assign>(a).at(0).spec.id.low == 3U);
}

BOOST_AUTO_TEST_CASE(a_direct_call_goes_ahead_of_a_sole_call) {
  auto& actor = *serving(1).actor;
  actor.admitted.reserve_back(16);
  job.actors.calls.enqueue(actor, *begin(call_spec(2, 1)).task);
  job.actors.calls.admit_direct(actor, *begin(call_spec(3, 1)).task, {});
  BOOST_TEST(std::ranges::equal(actor.admitted, std::array{id(3), id(2)}));
}

BOOST_AUTO_TEST_CASE(a_direct_call_goes_ahead_of_those_that_had_not_reached_the_worker) {
  auto& actor = *serving(1).actor;
  for (const int each : {2, 3})
    job.actors.calls.enqueue(actor, *begin(call_spec(each, 1)).task);
  BOOST_TEST((told<assign>(a).back().came == delivery::opening));
  job.actors.calls.admit_direct(actor, *begin(call_spec(4, 1)).task, id(2));
  job.actors.calls.take_back(actor, {id(1), ending::crashed, {}, {}, id(4)});
  job.actors.calls.send(actor);
  const auto again = told<assign>(a);
  BOOST_REQUIRE(again.size() == 3U);
  BOOST_TEST((again[1].spec.id == id(4) && again[1].attempt == 1 && again[2].attempt == 0));
}

BOOST_AUTO_TEST_CASE(direct_calls_do_not_keep_a_stop_waiting) {
  auto& actor = *serving(1).actor;
  job.actors.calls.enqueue(actor, *begin(call_spec(2, 1)).task);
  auto stop = call_spec(3, 1);
  stop.kind = task_kind::stop;
  job.actors.calls.enqueue(actor, *begin(stop).task);
  job.actors.calls.admit_direct(actor, *begin(call_spec(4, 1)).task, id(2));
  BOOST_TEST(told<close_mailbox>(a).size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
