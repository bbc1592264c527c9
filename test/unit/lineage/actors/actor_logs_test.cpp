#include "lineage/actors/actor_logs.hpp"

#include "lineage/actors/actor_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(actor_logs_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_light_log_keeps_its_constructor_and_a_heavy_one_only_two_checkpoints) {
  auto& actor = *serving(1).actor;
  for (int i = 0; i < 5; ++i)
    job.actors.logs.add_checkpoint(actor, {id(1), carried()});
  BOOST_TEST(actor.log.oldest() == 0U);
  job.actors.logs.add_checkpoint(actor, {id(1), carried_value(std::string(2 * limits::mib, 'x'))});
  BOOST_TEST(actor.log.past_newest() - actor.log.oldest() == 2U);
}

BOOST_AUTO_TEST_CASE(only_a_wanted_product_from_before_the_checkpoint_calls_for_a_replay) {
  auto& object = serving(1);
  auto& product = held(2, in_store(100));
  actor_logs::add_product(object, product, 0);
  job.copies.request_rebuild(product);
  BOOST_TEST(!job.actors.logs.plan_rebuild(*object.actor));
  job.actors.logs.add_checkpoint(*object.actor, {id(1), carried()});
  const auto plan = job.actors.logs.plan_rebuild(*object.actor).value();
  BOOST_TEST((plan.replay_only && plan.from == 0U && plan.until == 1U));
}

BOOST_AUTO_TEST_CASE(a_rebuild_pins_its_object_and_passes_it_on_to_nobody) {
  auto& product = held(2, in_store(100));
  actor_logs::add_product(serving(1), product, 0);
  job.copies.request_rebuild(product);
  BOOST_TEST((product.pins == 1U && !product.passed_on));
}

BOOST_AUTO_TEST_CASE(an_unusable_checkpoint_is_passed_over_but_the_constructor_is_not) {
  auto& actor = *serving(1).actor;
  job.actors.logs.add_checkpoint(actor, {id(1), carried()});
  actor.replay.from = 1;
  BOOST_TEST(job.actors.logs.fall_back(actor, {}));
  actor.replay.from = actor.log.restart_point().value();
  BOOST_TEST(actor.replay.from == 0U);
  BOOST_TEST(!job.actors.logs.fall_back(actor, {}));
}

BOOST_AUTO_TEST_SUITE_END()
