#include "core/pool.hpp"

#include <random>
#include <thread>

#include <sys/mman.h>

#include "support/checks.hpp"

using namespace troupe;

namespace {

struct stamped final : pooled<stamped> {
  explicit stamped(std::size_t number) { words.fill(number); }
  bool is_whole(std::size_t number) const {
    return std::count(words.begin(), words.end(), number) == std::ssize(words);
  }
  std::array<std::size_t, 125> words{};
};

/// Whether any record was disturbed.
bool churn(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::unique_ptr<stamped>> live(10'000);
  bool disturbed = false;
  for (int step = 1; step <= 100'000; ++step) {
    const auto place = random() % live.size();
    disturbed = disturbed || (live[place] && !live[place]->is_whole(place + seed));
    live[place] = live[place] ? nullptr : std::make_unique<stamped>(place + seed);
    if (step % 25'000 == 0) {
      std::fill_n(live.begin(), live.size() - 1, nullptr);
      trim_pools();
    }
  }
  return disturbed;
}

} // namespace

BOOST_AUTO_TEST_SUITE(pool_test)

BOOST_AUTO_TEST_CASE(no_two_live_records_overlap_whichever_threads_make_them) {
  bool theirs = true;
  std::thread other([&] { theirs = churn(1'000'000); });
  const bool ours = churn(1);
  other.join();
  BOOST_TEST(!ours);
  BOOST_TEST(!theirs);
}

#ifndef __SANITIZE_ADDRESS__ // There the records come from `new`.
BOOST_AUTO_TEST_CASE(a_slab_goes_back_once_it_has_been_empty_from_one_trim_to_the_next) {
  auto record = std::make_unique<stamped>(1);
  char* const page = reinterpret_cast<char*>(record.get()) -
                     reinterpret_cast<std::uintptr_t>(record.get()) % 65536;
  const auto is_mapped = [&] { return ::msync(page, 1, MS_ASYNC) == 0; };
  empty_pools();
  BOOST_TEST(is_mapped());
  record.reset();
  trim_pools();
  BOOST_TEST(is_mapped());
  trim_pools();
  BOOST_TEST(!is_mapped());
}
#endif

BOOST_AUTO_TEST_SUITE_END()
