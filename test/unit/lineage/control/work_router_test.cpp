#include "lineage/control/work_router.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(work_router_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(an_abort_fails_work_at_once_unless_a_node_has_it) {
  work_router work(job);
  held(9);
  auto& waiting = begin(spec(1, {9}));
  auto& placed = begin(spec_with(2, {.node = "b"}));
  work.schedule(waiting);
  work.schedule(placed);
  serving(3);
  auto& call = begin(call_spec(4, 3));
  job.actors.order_call(call);
  for (auto* each : {&waiting, &placed, &call})
    work.abort(*each, {.kind = failure_kind::cancelled});
  BOOST_TEST((is_cancellation(waiting.contents) && !placed.contents && !call.contents));
  BOOST_TEST(told<abort_task>(b).at(0).id.low == 2U);
  BOOST_TEST(told<abort_task>(a).at(0).actor.low == 3U);
}

BOOST_AUTO_TEST_CASE(a_constructors_result_counts_only_from_the_node_that_has_the_actor) {
  auto& object = begin(actor_spec(1));
  job.actors.create(object);
  work_router(job).on(on_b, finished{id(1), carried(), 0});
  BOOST_TEST(!object.contents);
  work_router(job).on(on_a, finished{id(1), carried(), 0});
  BOOST_TEST(object.actor->constructed);
}

BOOST_AUTO_TEST_SUITE_END()
