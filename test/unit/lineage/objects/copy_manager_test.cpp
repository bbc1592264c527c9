#include "lineage/objects/copy_manager.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(copy_manager_test, layer_rig<object_layer>)

BOOST_AUTO_TEST_CASE(a_reader_is_sent_to_the_newest_copy) {
  stored_on_a(1);
  job.copies.add(on_b, id(1), 2);
  job.copies.on(on_driver, locate{id(1), 0});
  BOOST_TEST(told<located>(driver).at(0).source == "b:1");
}

BOOST_AUTO_TEST_CASE(a_lost_object_is_asked_for_once_and_its_readers_wait_for_a_copy) {
  const auto& lost = held(1, in_store(100));
  job.copies.on(on_driver, locate{id(1), 0});
  job.copies.on(on_b, locate{id(1), 0});
  BOOST_TEST(job.copies.to_rebuild.size() == 1U);
  BOOST_TEST(told<located>(b).empty());
  job.copies.add(on_a, id(1), 1);
  BOOST_TEST(told<located>(b).at(0).source == "a:1");
  BOOST_TEST(lost.pins == 0U);
}

BOOST_AUTO_TEST_CASE(a_copy_that_a_rerun_made_differently_is_dropped) {
  const auto& object = stored_on_a(1);
  job.copies.offer(on_b, id(1), 5, 123);
  BOOST_TEST(told<drop>(b).at(0).serial == 5U);
  BOOST_TEST(object.copies.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_copy_on_the_driver_frees_a_product_from_its_actors_log) {
  auto& product = stored_on_a(1);
  product.more().actor = id(9);
  job.copies.replicate({b, {}, 7}, id(1));
  BOOST_TEST(told<replicate_object>(driver).size() == 1U);
  BOOST_TEST(told<answer>(b).empty());
  job.copies.add(on_driver, id(1), 1);
  BOOST_TEST(told<answer>(b).at(0).token == 7U);
  BOOST_TEST(!product.is_product());
  BOOST_TEST((job.copies.logs_to_trim == std::vector{id(9)}));
}

BOOST_AUTO_TEST_SUITE_END()
