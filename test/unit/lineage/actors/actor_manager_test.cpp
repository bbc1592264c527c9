#include "lineage/actors/actor_manager.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(actor_manager_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_name_is_one_live_actors_at_a_time) {
  const auto spawn = [&](int number) -> object_record& {
    auto named = spec_with(number, {.name = "clerk", .needs = {}, .node = "a"});
    named.kind = task_kind::construct;
    auto& object = begin(named);
    job.actors.create(object);
    return object;
  };
  auto& first = spawn(1);
  BOOST_TEST(contains(error_of(spawn(2)), "has a name in use"));
  job.actors.lives.ended(first, {id(1), ending::stopped, {}});
  BOOST_TEST(spawn(3).is_live_actor());
}

BOOST_AUTO_TEST_CASE(an_actor_that_drains_takes_no_new_call_and_ends_after_its_last) {
  serving(1);
  auto& early = begin(call_spec(2, 1));
  job.actors.order_call(early);
  job.actors.on({id(1), command::drain, {.kind = failure_kind::actor_died, .text = "is closing"}});
  auto& late = begin(call_spec(3, 1));
  job.actors.order_call(late);
  BOOST_TEST(contains(error_of(late), "is closing"));
  job.actors.release_calls(id(1), {});
  BOOST_TEST(told<retire_actor>(a).empty());
  job.actors.call_finished(on_a, early, {id(2), carried(), 0});
  job.actors.release_calls(id(1), {});
  BOOST_TEST(!told<retire_actor>(a).at(0).hurried);
}

BOOST_AUTO_TEST_SUITE_END()
