#include "lineage/inspection/inspector.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(inspector_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_report_follows_a_wait_to_what_is_running) {
  serving(1);
  job.actors.order_call(begin(call_spec(2, 1)));
  job.actors.order_call(begin(call_spec(3, 1)));
  job.tasks.schedule(begin(spec(4, {3})));
  const auto said = inspector(job).report({.id = id(4)}, {.started = {{id(2), {id(2)}}}});
  BOOST_REQUIRE(said.all.size() == 3U);
  BOOST_TEST(said.all[0].state == "waits for its arguments");
  BOOST_TEST(contains(said.all[1].state, "waits its turn"));
  BOOST_TEST(said.all[2].state == "is running on node a");
  BOOST_TEST(said.incomplete);
}

BOOST_AUTO_TEST_CASE(a_job_is_stalled_unless_it_runs_work_and_has_more_queued) {
  job.nodes[on_a].load.running = 1;
  BOOST_TEST(inspector(job).is_stalled());
  job.nodes[on_b].load.queued = 1;
  BOOST_TEST(!inspector(job).is_stalled());
}

BOOST_AUTO_TEST_SUITE_END()
