#include "lineage/tasks/placer.hpp"

#include "lineage/tasks/task_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(placer_test, layer_rig<task_layer>)

BOOST_AUTO_TEST_CASE(work_waits_for_each_input_and_takes_the_first_error) {
  auto& first = held(1);
  auto& second = held(2);
  auto& work = begin(spec(3, {1, 2}));
  BOOST_TEST(!job.placement.prepare(work, input_need::any_copy));
  BOOST_TEST(work.task->missing == 2U);
  job.objects.settle(first, carried());
  BOOST_TEST(!job.placement.check_input(work, first, input_need::any_copy));
  BOOST_TEST(work.task->missing == 1U);
  job.objects.settle(second, crash());
  BOOST_TEST(is_failure(job.placement.check_input(work, second, input_need::any_copy)));
  BOOST_TEST(!second.unread);
}

BOOST_AUTO_TEST_CASE(
    an_input_without_lineage_is_replicated_only_for_work_whose_recovery_rests_on_it) {
  stored_on_a(1);
  auto& work = begin(spec(2, {1}));
  job.placement.await_inputs(work, input_need::any_copy);
  BOOST_TEST(work.task->missing == 0U);
  job.placement.await_inputs(work, input_need::recoverable);
  BOOST_TEST(work.task->missing == 1U);
  BOOST_TEST(told<replicate_object>(driver).size() == 1U);
}

BOOST_AUTO_TEST_CASE(work_that_only_a_lost_node_fits_waits_and_work_that_none_fits_fails) {
  job.nodes.remove(on_b);
  auto& waits = begin(spec_with(1, {.needs = {.gpus = 1}}));
  BOOST_TEST(!job.placement.prepare(waits, input_need::any_copy));
  BOOST_TEST(!job.placement.place(waits, {}).node);
  BOOST_TEST(job.placement.find_unplaced(id(1)) == &waits);
  const auto error =
      job.placement.prepare(begin(spec_with(2, {.needs = {.gpus = 2}})), input_need::any_copy);
  BOOST_TEST(contains(failure_in(*error).text, "the largest node (b) has 1"));
}

BOOST_AUTO_TEST_SUITE_END()
