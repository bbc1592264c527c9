#include "lineage/inspection/surveys.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(surveys_test, layer_rig<object_layer>)

BOOST_AUTO_TEST_CASE(a_survey_ends_with_its_last_answer_or_after_a_second) {
  surveys rounds(job);
  std::vector<bool> complete;
  for (int i = 0; i < 2; ++i)
    rounds.survey([&](const survey_result& found) { complete.push_back(found.complete); });
  for (const auto node : {on_driver, on_a, on_b})
    rounds.on(node, node_activity{1, node == on_a ? 1U : 0U, {}});
  rounds.finish();
  BOOST_TEST(complete.empty());
  rounds.on(on_a, client_activity{1, {}});
  rounds.finish();
  job.now += 1s;
  rounds.finish();
  BOOST_TEST((complete == std::vector{true, false}));
}

BOOST_AUTO_TEST_CASE(a_kill_waits_for_no_node_that_is_lost) {
  surveys rounds(job);
  int killed = -1;
  rounds.kill({}, false, [&](int count) { killed = count; });
  rounds.on(on_driver, workers_killed{1, 0});
  rounds.on(on_a, workers_killed{1, 2});
  rounds.finish();
  BOOST_TEST(killed == -1);
  job.nodes.remove(on_b);
  rounds.finish();
  BOOST_TEST(killed == 2);
}

BOOST_AUTO_TEST_SUITE_END()
