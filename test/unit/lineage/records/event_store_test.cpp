#include "lineage/records/event_store.hpp"

#include "support/checks.hpp"

using troupe::lineage::event_store;

namespace {

std::vector<std::int64_t> times_of(event_store& store, const std::string& key) {
  std::vector<std::int64_t> all;
  for (auto page = store.read(key, 0); !page.empty(); page = store.read(key, all.size()))
    for (const auto& each : page)
      all.push_back(each.time_ns);
  return all;
}

} // namespace

BOOST_AUTO_TEST_SUITE(event_store_test)

BOOST_AUTO_TEST_CASE(events_go_to_disk_and_come_back_by_key_and_in_order) {
  event_store store;
  int pages = 0;
  const auto disk = [&](std::string_view page) {
    ++pages;
    return [kept = std::string(page)] { return kept; };
  };
  std::vector<std::int64_t> wanted;
  for (int i = 0; i < 3000; ++i) {
    BOOST_REQUIRE(store.add(disk, {i % 3 == 0 ? "third" : "other", i, std::string(1000, 'x')}));
    if (i % 3 == 0)
      wanted.push_back(i);
  }
  BOOST_TEST(pages >= 10);
  BOOST_TEST(times_of(store, "third") == wanted);
  BOOST_TEST(store.read("third", 500).at(0).time_ns == 1500);
  BOOST_TEST(times_of(store, "none").empty());
}

BOOST_AUTO_TEST_CASE(past_the_limit_the_oldest_go_and_that_is_told) {
  event_store store(80'000);
  bool all_kept = true;
  for (int i = 0; i < 1000; ++i)
    all_kept = store.add({}, {"key", i, std::string(1000, 'x')}) && all_kept;
  const auto left = times_of(store, "key");
  BOOST_TEST((!all_kept && left.size() > 50 && left.size() <= 80 && left.back() == 999));
}

BOOST_AUTO_TEST_SUITE_END()
