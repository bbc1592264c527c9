#include <random>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::put;
using troupe::ref;
using troupe::submit;

namespace {

constexpr long large = 1'000'000;

struct parcel {
  std::string label;
  std::vector<ref<std::vector<long>>> parts;
  troupe::actor<counter> keeper;
};

parcel pack() {
  const auto keeper = troupe::spawn<counter>();
  keeper.call<&counter::add>(3).get();
  troupe::this_task::retire_worker();
  return {"three", {put(numbers(10)), put(numbers(large)), submit<numbers>(large)}, keeper};
}

long open_parcel(const parcel& given) {
  long total = given.keeper.call<&counter::value>().get();
  for (const auto& part : given.parts)
    total += sum(part.view());
  return total;
}

std::vector<long> merge_sort(std::span<const long> all) {
  std::vector sorted(all.begin(), all.end());
  if (all.size() < 1000) {
    std::sort(sorted.begin(), sorted.end());
    return sorted;
  }
  const auto halves = troupe::get(std::vector{submit<merge_sort>(all.first(all.size() / 2)),
                                              submit<merge_sort>(all.subspan(all.size() / 2))});
  std::merge(halves[0].begin(), halves[0].end(), halves[1].begin(), halves[1].end(),
             sorted.begin());
  return sorted;
}

/// The file that an address is mapped from.
std::string mapping_of(std::span<const long> all) {
  const auto address = reinterpret_cast<std::uintptr_t>(all.data());
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (std::stoull(line, nullptr, 16) <= address &&
        address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16))
      return line;
  return {};
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(objects_test, job)

BOOST_AUTO_TEST_CASE(values_of_every_size_around_the_inline_limit_arrive_whole) {
  for (const std::size_t size : {0, 1, 4095, 4096, 65'527, 65'528, 65'529, 3'000'000}) {
    std::string text(size, '\0');
    std::iota(text.begin(), text.end(), 'a');
    constexpr auto echo = [](const std::string& given) { return given; };
    BOOST_TEST((put(text).get() == text));
    BOOST_TEST((submit<echo>(text).get() == text));
    BOOST_TEST((submit<echo>(submit<echo>(put(text))).get() == text));
  }
}

BOOST_AUTO_TEST_CASE(views_and_spans_read_shared_memory_in_place) {
  const auto stored = put(numbers(large));
  const auto first = stored.view();
  BOOST_TEST(first.data() == stored.view().data());
  BOOST_TEST(contains(mapping_of(first), "troupe-store"));
  BOOST_TEST(contains(submit<mapping_of>(stored).get(), "troupe-store"));
  BOOST_TEST(contains(submit<mapping_of>(numbers(large)).get(), "troupe-store"));
  BOOST_TEST(sum(put(numbers(3)).view()) == 6);
}

BOOST_AUTO_TEST_CASE(a_view_pins_its_memory_after_the_ref_is_gone) {
  const auto kept = submit<numbers>(large).view();
  for (int i = 0; i < 10; ++i)
    BOOST_TEST(submit<sum>(put(std::vector<long>(large, -1))).get() == -large);
  BOOST_TEST(sum(kept) == sum_to(large));
}

BOOST_AUTO_TEST_CASE(refs_and_handles_outlive_the_worker_that_made_them) {
  const auto wrapped = put(submit<pack>().get());
  BOOST_TEST(submit<open_parcel>(wrapped).get() == 3 + 55 + 2 * sum_to(large));
}

BOOST_AUTO_TEST_CASE(one_object_reaches_many_tasks) {
  for (const long count : {1000L, large}) {
    const auto shared = put(numbers(count));
    std::vector<ref<long>> sums(100);
    std::generate(sums.begin(), sums.end(), [&] { return submit<sum>(shared); });
    BOOST_TEST(troupe::get(sums) == std::vector<long>(100, sum_to(count)));
  }
}

BOOST_AUTO_TEST_CASE(a_chain_of_large_objects_completes) {
  constexpr auto bump = [](std::vector<long> all) {
    ++all.back();
    return all;
  };
  auto last = put(numbers(20'000));
  for (int i = 0; i < 300; ++i)
    last = submit<bump>(last);
  BOOST_TEST(last.view().back() == 20'300);
}

BOOST_AUTO_TEST_CASE(nested_tasks_pass_large_values_down_and_up) {
  auto shuffled = numbers(200'000);
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(3));
  BOOST_TEST((submit<merge_sort>(shuffled).get(patience) == numbers(200'000)));
  BOOST_TEST(submit<[] { return sum(submit<numbers>(large).view()); }>().get(patience) ==
             sum_to(large));
}

BOOST_AUTO_TEST_CASE(copies_of_a_ref_share_its_id) {
  const auto one = put(1);
  constexpr auto id_of = [](const ref<int>& given) { return given.id(); };
  BOOST_TEST(submit<id_of>(one).get() == one.id());
  BOOST_TEST(put(1).id() != one.id());
}

BOOST_AUTO_TEST_SUITE_END()
