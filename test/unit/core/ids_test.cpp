#include "core/ids.hpp"

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(ids_test)

BOOST_AUTO_TEST_CASE(a_rerun_derives_the_same_ids) {
  id_source first(object_id{1, 2});
  id_source again(object_id{1, 2});
  for (int i = 0; i < 3; ++i)
    BOOST_TEST(first.next() == again.next());
}

BOOST_AUTO_TEST_CASE(the_children_of_siblings_do_not_collide) {
  id_set seen;
  id_source root(object_id{1, 2});
  for (int i = 0; i < 300; ++i) {
    id_source child(*seen.insert(root.next()).first);
    for (int j = 0; j < 300; ++j)
      seen.insert(child.next());
  }
  BOOST_TEST(seen.size() == 300U * 301U);
}

BOOST_AUTO_TEST_SUITE_END()
