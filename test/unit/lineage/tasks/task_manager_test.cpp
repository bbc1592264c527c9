#include "lineage/tasks/task_manager.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(task_manager_test, layer_rig<task_layer>)

BOOST_AUTO_TEST_CASE(a_task_pins_its_inputs_and_occupies_its_node_until_it_ends) {
  const auto& input = held(1, carried());
  auto& work = begin(spec(2, {1}));
  job.tasks.schedule(work, on_a);
  BOOST_TEST((input.pins == 1U && job.nodes[on_a].occupants == 1U));
  job.tasks.finished(on_a, work, {id(2), carried(), 0});
  BOOST_TEST((input.pins == 0U && job.nodes[on_a].occupants == 0U && !input.retained));
}

BOOST_AUTO_TEST_CASE(a_rebuild_that_differs_from_what_was_read_is_not_tried_again) {
  auto& work = begin(spec(1));
  job.tasks.schedule(work, on_a);
  job.tasks.finished(on_a, work, {id(1), in_store(100), 1});
  job.copies.on(on_a, object_read{id(1)});
  work.copies.clear();
  job.copies.request_rebuild(work);
  job.tasks.rebuild(work);
  BOOST_TEST(told<assign>(a).at(1).again->finished_before);
  job.tasks.finished(
      on_a, work, {id(1), std::make_shared<value>(value{value_kind::stored, {}, 100, {}, 5}), 2});
  job.tasks.rebuild(work);
  BOOST_TEST(contains(error_of(work), "gives another result when it is rerun"));
  BOOST_TEST(told<assign>(a).empty());
}

BOOST_AUTO_TEST_CASE(the_failure_of_a_child_that_once_gave_a_value_is_marked_as_new_to_its_parent) {
  for (const auto kind : {failure_kind::object_lost, failure_kind::task_failed}) {
    auto& child = begin(spec(static_cast<int>(kind) + 1));
    child.task->repeated = true;
    job.tasks.end(child, failed_value({.kind = kind}));
    BOOST_TEST(failure_in(*child.contents).of_rerun == (kind == failure_kind::object_lost));
  }
}

BOOST_AUTO_TEST_SUITE_END()
