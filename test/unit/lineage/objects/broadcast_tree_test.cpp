#include "lineage/objects/broadcast_tree.hpp"

#include <boost/test/unit_test.hpp>

using namespace troupe::lineage;

namespace {

/// Node 0 has the object, and 1 to 6 are pulling it.
struct six_readers {
  broadcast_tree tree;
  std::vector<node_index> holders{0};
  std::vector<node_index> sources;

  six_readers() {
    for (node_index reader = 1; reader <= 6; ++reader)
      sources.push_back(tree.add(reader, holders));
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(broadcast_tree_test, six_readers)

BOOST_AUTO_TEST_CASE(each_node_serves_two_and_the_tree_grows_level_by_level) {
  BOOST_TEST(sources == (std::vector<node_index>{0, 0, 1, 1, 2, 2}));
}

BOOST_AUTO_TEST_CASE(a_whole_copy_is_preferred_once_it_has_room) {
  tree.finish(1);
  BOOST_TEST(tree.add(7, std::vector<node_index>{1, 0}) == 0U);
}

BOOST_AUTO_TEST_CASE(nobody_is_sent_below_a_node_that_is_lost) {
  tree.remove(1);
  BOOST_TEST(tree.add(7, holders) == 0U);
  BOOST_TEST(tree.add(8, holders) == 5U);
}

BOOST_AUTO_TEST_CASE(a_relay_that_has_failed_its_reader_gets_no_other) {
  tree.fail(3);
  tree.add(7, holders);
  BOOST_TEST(tree.add(8, holders) == 5U);
}

BOOST_AUTO_TEST_CASE(a_node_that_asks_again_is_not_sent_below_itself) {
  BOOST_TEST(tree.add(1, holders) == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
