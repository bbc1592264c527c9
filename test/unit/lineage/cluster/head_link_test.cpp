#include "lineage/cluster/head_link.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(head_link_test, lineage_effects)

BOOST_AUTO_TEST_CASE(a_new_link_carries_all_that_is_unanswered_in_order) {
  head_link head;
  head.reached(a, {}, {});
  for (const int each : {1, 2, 3})
    head.send({id(each)}, {});
  BOOST_TEST(head.finish(id(2)));
  BOOST_TEST(!head.finish(id(2)));
  head.lost({});
  head.reached(b, {}, {});
  head.confirm();
  sent(b, head.out);
  BOOST_TEST(sent.numbers<request>(b) == (list{1, 3}));
  BOOST_TEST(sent.numbers<confirm>(b) == list{2});
}

BOOST_AUTO_TEST_CASE(requests_expire_only_while_the_head_does_not_answer) {
  head_link head;
  head.reached(a, {}, {});
  head.send({id(1)}, {});
  BOOST_TEST(head.expire(instant(1h)).empty());
  head.reached(a, "the disk is full", instant(1h));
  BOOST_TEST(head.expire(instant(1h + 29s)).empty());
  BOOST_TEST(head.expire(instant(1h + 30s)).size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
