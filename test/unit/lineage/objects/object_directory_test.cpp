#include "lineage/objects/object_directory.hpp"

#include "lineage/objects/copy_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(object_directory_test, layer_rig<object_layer>)

BOOST_AUTO_TEST_CASE(a_value_goes_to_each_watcher_that_lacks_it_and_pins_what_it_contains) {
  const auto& inner = held(1, carried());
  auto& outer = held(2);
  job.objects.watch(on_a, outer);
  job.objects.watch(on_b, outer);
  job.objects.settle(outer, carried({1}), on_b);
  BOOST_TEST(told<resolved>(a).size() == 1U);
  BOOST_TEST(told<resolved>(b).empty());
  BOOST_TEST(inner.pins == 1U);
  job.objects.erase(outer);
  BOOST_TEST(inner.pins == 0U);
}

BOOST_AUTO_TEST_CASE(a_dormant_record_pins_nothing_until_it_is_wanted_again) {
  auto& inner = held(1, carried());
  auto& outer = held(2, carried({1}));
  job.objects.make_dormant(outer);
  job.objects.make_dormant(inner);
  BOOST_TEST((inner.pins == 0U && inner.retained));
  job.objects.pin(id(2));
  BOOST_TEST(inner.pins == 1U);
  BOOST_TEST(job.objects.dormant_count() == 0U);
}

BOOST_AUTO_TEST_CASE(an_id_that_is_gone_reads_as_lost_until_it_is_made_again) {
  BOOST_TEST(contains(error_of(job.objects.find_or_lost(id(1))), "was lost as no node has a copy"));
  const auto [object, fresh] = job.objects.create(id(1));
  BOOST_TEST((fresh && !object.contents));
}

BOOST_AUTO_TEST_CASE(an_unread_error_is_logged_once_and_not_after_the_end_has_begun) {
  job.objects.report_unread(held(1, crash()));
  held(2, crash());
  held(3, failed_value({.kind = failure_kind::cancelled}));
  job.objects.report_last_unread();
  job.objects.report_unread(held(4, failed_value({.text = "late"})));
  BOOST_TEST(warnings.size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
