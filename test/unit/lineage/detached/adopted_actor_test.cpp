#include "lineage/detached/adopted_actor.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(adopted_actor_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_program_that_lacks_the_constructor_tells_the_head_and_stops) {
  const adopted_actor refused(
      job, {.actor = detached_id(id(1)),
            .origin = {"5clerk", {task_kind::detach, {"N5clerkE", 1, "clerk"}}}});
  sent(driver, job.head.out);
  const auto news = sent.take<progress>(driver).at(0);
  BOOST_TEST((news.then == sequel::failed && job.stopped));
  BOOST_TEST(contains(describe(news.cause), "actor clerk is never spawned by its program"));
}

BOOST_AUTO_TEST_SUITE_END()
