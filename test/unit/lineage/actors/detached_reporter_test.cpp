#include "lineage/actors/detached_reporter.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(detached_reporter_test, layer_rig<object_layer>)

BOOST_AUTO_TEST_CASE(a_result_that_needs_a_save_reaches_the_head_only_with_it) {
  detached_reporter reporter(job);
  const actor_record actor;
  reporter.begin(
      {.actor = detached_id(id(1)), .checkpoint = carried(), .constructed_before = true});
  for (const bool is_saved : {true, false}) {
    reporter.save_follows();
    reporter.answer({1, carried(), 7});
    reporter.flush();
    BOOST_TEST(job.head.out.empty());
    reporter.saved(actor, {id(1), is_saved ? carried() : nullptr, {}, "no room"});
    sent(driver, job.head.out);
    const auto news = sent.take<progress>(driver).at(0);
    BOOST_TEST(is_failure(news.results.at(0).result) != is_saved);
    BOOST_TEST((news.then == (is_saved ? sequel::none : sequel::rewind)));
    BOOST_TEST(job.stopped != is_saved);
  }
}

BOOST_AUTO_TEST_SUITE_END()
