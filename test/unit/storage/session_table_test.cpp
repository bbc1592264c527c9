#include "storage/session_table.hpp"

#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::storage;
using namespace troupe::protocol;
using namespace test;

BOOST_AUTO_TEST_SUITE(session_table_test)

BOOST_AUTO_TEST_CASE(receipts_outlast_a_session_and_are_their_clients_alone) {
  session_table<int, int, std::string> table;
  table.open(link_id{1}, id(1));
  table.open(link_id{2}, id(2));
  table.add(id(1), 5, "done");
  BOOST_TEST(!table.erase(id(2), 5));
  for (const auto link : {link_id{1}, link_id{2}})
    table.close(link, instant(10s));
  BOOST_TEST(*table.find(5) == "done");
  BOOST_TEST(table.absent_before(instant(10s)).empty());
  BOOST_TEST((table.absent_before(instant(11s)) == std::vector{id(1)}));
  BOOST_TEST(table.erase(id(1), 5));
  BOOST_TEST(!table.any_absent());
}

BOOST_AUTO_TEST_SUITE_END()
