#include "lineage/control/deadlock_detector.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(deadlock_detector_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_cycle_through_a_gpu_is_broken_once_no_node_has_come_to_end_it) {
  for (const int number : {1, 2})
    job.tasks.schedule(begin(spec_with(number, {.needs = {.cpus = 1, .gpus = 1}})));
  const auto& child = *job.objects.at(id(2)).task;
  deadlock_detector detector(job);
  detector.on(on_b, long_wait{id(1), 0, {id(2)}, 1});
  job.now += 1min;
  detector.tick();
  job.now += 29s;
  detector.tick();
  BOOST_TEST(!child.aborted());
  job.now += 1s;
  detector.tick();
  BOOST_REQUIRE(child.aborted());
  BOOST_TEST(contains(describe(failure_in(*child.extras->abort_cause)), "(for 1 gpu)"));
}

BOOST_AUTO_TEST_SUITE_END()
