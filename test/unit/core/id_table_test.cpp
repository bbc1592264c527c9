#include "core/id_table.hpp"

#include <map>
#include <random>

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(id_table_test)

BOOST_AUTO_TEST_CASE(it_behaves_as_a_map_does) {
  std::mt19937_64 random(1);
  id_table<std::unique_ptr<int>> table;
  std::map<object_id, int> model;
  for (int step = 0; step < 20'000; ++step) {
    // Runs that cross pages, and wrap round.
    const object_id id{random() % 3, random() % 70 - 35};
    const auto* found = table.find(id);
    BOOST_REQUIRE_EQUAL(found != nullptr ? *found : -1, model.contains(id) ? model[id] : -1);
    // It fills and empties by turns.
    if (random() % 100 < (step / 2000 % 2 == 0 ? 80U : 3U)) {
      table[id] = std::make_unique<int>(model[id] = step);
    } else {
      table.erase(id);
      model.erase(id);
    }
    BOOST_REQUIRE_EQUAL(table.size(), model.size());
    if (step % 100 != 0)
      continue;
    std::map<object_id, int> listed;
    for (const auto& [each, value] : table)
      BOOST_REQUIRE(listed.emplace(each, *value).second);
    BOOST_REQUIRE(listed == model);
  }
}

BOOST_AUTO_TEST_SUITE_END()
