#include "lineage/tasks/step_matcher.hpp"

#include "lineage/tasks/task_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(step_matcher_test, layer_rig<task_layer>)

BOOST_AUTO_TEST_CASE(a_rerun_is_given_its_first_answer_and_diverges_once_at_another_question) {
  begin(spec(1));
  job.steps.record({id(1), 1, 77, "yes"});
  auto same = job.steps.begin(id(1), 1);
  BOOST_TEST(step_matcher::match_question(same, 77) == "yes");
  BOOST_TEST(same.divergence.empty());
  for (const bool first : {true, false}) {
    auto other = job.steps.begin(id(1), 1);
    BOOST_TEST(step_matcher::match_question(other, 78).empty());
    BOOST_TEST(other.divergence.empty() != first);
  }
}

BOOST_AUTO_TEST_CASE(a_child_that_has_been_freed_is_answered_from_the_journal) {
  begin(spec(1));
  submitted child{spec(2), false};
  child.spec.step = 1;
  auto& first = held(2, protocol::carried_value("result"));
  first.maker = function_id{7};
  auto step = job.steps.begin(id(1), 1);
  BOOST_TEST(!step_matcher::match_child(step, first, child).result);
  job.steps.end(step);
  job.steps.hand_to_journal(first);
  job.objects.erase(first);
  child.repeats = true;
  BOOST_TEST(step_matcher::match_child(step, held(2), child).result->bytes == "result");
}

BOOST_AUTO_TEST_CASE(a_stream_counts_with_its_objects_and_a_later_reply_keeps_none) {
  begin(spec(1));
  const auto steps = job.steps.begin(id(1), 1).steps;
  const auto inner = held(2, in_store(1'000'000)).id;
  const auto hand_over = [&](int number, task_kind maker, bool unwrapped) {
    auto& child = held(number, std::make_shared<value>(value{.contains = {inner}}));
    child.maker_kind = maker;
    child.parent = steps;
    child.once = true;
    child.unwrapped = unwrapped;
    job.steps.hand_to_journal(child);
    return child.retained;
  };
  BOOST_TEST(!hand_over(3, task_kind::call, true));
  BOOST_TEST(steps->bytes() < 1000U);
  BOOST_TEST(hand_over(4, task_kind::builtin, false));
  BOOST_TEST(steps->bytes() > 1'000'000U);
}

BOOST_AUTO_TEST_CASE(a_read_that_succeeded_was_no_step) {
  const auto& task = *begin(spec(1)).task;
  job.steps.record({id(1), 1, 77, "yes"});
  auto step = job.steps.begin(id(1), 1);
  const auto earlier = step_matcher::match_storage_error(step, 5);
  BOOST_TEST((!earlier.cause && earlier.went_on && step.divergence.empty()));
  BOOST_TEST(task.cursor.reached == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
