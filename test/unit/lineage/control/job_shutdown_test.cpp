#include "lineage/control/job_shutdown.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(job_shutdown_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(the_newest_actor_ends_first_and_a_slow_one_holds_up_the_next_for_two_seconds) {
  constexpr auto waiting = job_shutdown::progress::waiting;
  constexpr auto began_wave = job_shutdown::progress::began_wave;
  auto& older = serving(1);
  auto& newer = serving(2);
  job_shutdown last(job);
  BOOST_TEST((last.advance() == began_wave));
  BOOST_TEST(told<retire_actor>(a).at(0).id.low == 2U);
  BOOST_TEST((last.advance() == waiting));
  job.now += 2s;
  BOOST_TEST((last.advance() == began_wave));
  for (auto* each : {&older, &newer}) {
    BOOST_TEST((last.advance() == waiting));
    job.actors.lives.ended(*each, {each->id, ending::retired, {}});
  }
  BOOST_TEST((last.advance() == job_shutdown::progress::done));
}

BOOST_AUTO_TEST_SUITE_END()
