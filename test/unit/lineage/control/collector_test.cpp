#include "lineage/control/collector.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(collector_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_recipes_input_lies_dormant_until_a_sweep_finds_no_use_for_it) {
  collector garbage(job);
  auto& input = held(1, carried());
  auto& result = begin(spec(2, {1}));
  job.tasks.schedule(result, on_a);
  job.tasks.finished(on_a, result, {id(2), in_store(100), 1});
  job.objects.release(on_driver, input);
  garbage.collect(input);
  garbage.sweep();
  BOOST_TEST(job.objects.dormant_count() == 1U);
  job.objects.release(on_driver, result);
  garbage.collect(result);
  BOOST_TEST(told<drop>(a).size() == 1U);
  job.now += 1s;
  BOOST_TEST(garbage.is_due());
  garbage.sweep();
  BOOST_TEST(job.objects.all().size() == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
