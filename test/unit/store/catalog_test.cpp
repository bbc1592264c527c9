#include "store/catalog.hpp"

#include <random>

#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::store;
using test::id;

namespace {

struct small_store {
  std::vector<block> erased;
  catalog objects{limits::mib, [this](block range, const std::function<void()>& done) {
                    erased.push_back(range);
                    done();
                  }};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(catalog_test, small_store)

BOOST_AUTO_TEST_CASE(ranges_never_overlap_and_merge_back_into_one) {
  constexpr std::uint64_t capacity = 10'000;
  std::mt19937 random(7);
  extents space(capacity);
  std::map<std::uint64_t, std::uint64_t> taken;
  for (int step = 0; step < 5000; ++step) {
    const std::uint64_t size = 1 + random() % 500;
    if (const auto offset = random() % 5 < 3 ? space.take(size) : std::nullopt) {
      const auto after = taken.lower_bound(*offset);
      BOOST_REQUIRE(*offset + size <= (after == taken.end() ? capacity : after->first));
      BOOST_REQUIRE(after == taken.begin() ||
                    std::prev(after)->first + std::prev(after)->second <= *offset);
      taken[*offset] = size;
    } else if (!taken.empty()) {
      const auto victim =
          taken.extract(std::next(taken.begin(), static_cast<long>(random() % taken.size())));
      space.give_back(victim.key(), victim.mapped());
    }
  }
  for (const auto& [offset, size] : taken)
    space.give_back(offset, size);
  BOOST_TEST(space.take(capacity).has_value());
}

BOOST_AUTO_TEST_CASE(what_does_not_fit_spills_and_is_erased_when_freed) {
  const auto first = objects.allocate(700'000, false);
  auto second = objects.allocate(700'000, false);
  BOOST_TEST(!is_on_disk(first->address));
  BOOST_TEST(is_on_disk(second->address));
  second.reset();
  BOOST_TEST(erased.size() == 1U);
  BOOST_TEST(objects.used().disk_bytes == 0U);
}

BOOST_AUTO_TEST_CASE(a_pinned_block_outlives_its_object) {
  const auto serial = objects.publish(link_id{1}, id(1), objects.allocate(limits::mib, false));
  auto pin = objects.find(id(1));
  objects.drop(id(1), serial);
  BOOST_TEST(!objects.find(id(1)));
  BOOST_TEST(objects.used().memory_bytes == limits::mib);
  pin.reset();
  BOOST_TEST(objects.used().memory_bytes == 0U);
}

BOOST_AUTO_TEST_CASE(what_a_node_can_do_without_leaves_half_of_its_memory_free) {
  const auto first = objects.allocate_if_roomy(400 * limits::kib);
  BOOST_TEST(static_cast<bool>(first));
  BOOST_TEST(!objects.allocate_if_roomy(200 * limits::kib));
  BOOST_TEST(!objects.allocate_if_roomy(UINT64_MAX));
}

BOOST_AUTO_TEST_CASE(a_trimmed_block_keeps_its_room) {
  auto block = trimmed(objects.allocate(8192, false), 7000);
  BOOST_TEST(block->size == 7000U);
  BOOST_TEST(objects.used().memory_bytes == 8192U);
  block.reset();
  BOOST_TEST(objects.used().memory_bytes == 0U);
}

BOOST_AUTO_TEST_CASE(a_stale_drop_leaves_an_object_that_was_published_again) {
  const auto stale = objects.publish(link_id{1}, id(1), objects.allocate(1, false));
  objects.publish(link_id{1}, id(1), objects.allocate(1, false));
  objects.drop(id(1), stale);
  BOOST_TEST(static_cast<bool>(objects.find(id(1))));
}

BOOST_AUTO_TEST_CASE(memory_is_returned_only_when_no_job_uses_it) {
  objects.publish(link_id{1}, id(1), objects.allocate(40'000, false));
  objects.publish(link_id{2}, id(2), objects.allocate(40'000, false));
  objects.drop_job(link_id{1});
  objects.cool();
  BOOST_TEST(erased.empty());
  objects.drop_job(link_id{2});
  objects.cool();
  BOOST_TEST(erased.at(0).size == 128 * limits::kib);
}

BOOST_AUTO_TEST_SUITE_END()
