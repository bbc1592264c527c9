#include "lineage/actors/supervisor_table.hpp"

#include "lineage/actors/actor_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(supervisor_table_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_stop_of_a_supervisor_ends_when_that_has) {
  job.actors.supervisors.create(begin(
      {.id = id(1), .kind = task_kind::supervise, .arguments = codec::encode(supervisor_rules{})}));
  auto& stop = begin({.id = id(2), .kind = task_kind::stop, .actor = id(1)});
  job.actors.supervisors.stop(stop);
  sent(driver, job.actors.supervisors.out);
  BOOST_TEST((sent.take<child_order>(driver).at(0).what == command::drain));
  BOOST_TEST((!stop.contents && !job.actors.supervisors.end_of(id(1))));
  job.actors.supervisors.on({id(1), {.kind = failure_kind::actor_died, .text = "it was stopped"}});
  BOOST_TEST(stop.contents->is_blank());
  BOOST_TEST(job.actors.supervisors.end_of(id(1)).value() == "it was stopped");
}

BOOST_AUTO_TEST_CASE(the_root_hears_of_an_actors_end_only_if_it_has_heard_of_the_actor) {
  for (const int number : {1, 2}) {
    auto& object = serving(number);
    job.actors.lives.ended(object,
                           {id(number), number == 1 ? ending::stopped : ending::crashed, {}});
    if (object.is_live_actor())
      job.actors.lives.end_actor(object, crash());
    sent(driver, job.actors.supervisors.out);
    BOOST_TEST(sent.take<child_exited>(driver).size() == (number == 1 ? 0U : 2U));
  }
}

BOOST_AUTO_TEST_SUITE_END()
