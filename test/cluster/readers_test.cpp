// What a task reads from a shared data job counts only when that task finishes.
#include <troupe/data.hpp>
#include <troupe/dispatcher.hpp>
#include <troupe/testing.hpp>

#include "support/test_cluster.hpp"

BOOST_AUTO_TEST_SUITE(readers_test)

using namespace test;
using namespace troupe;

namespace {

using numbers = std::vector<std::int64_t>;
constexpr std::int64_t size = 200'000;

enum class mishap { none, killed, killed_after_end, throws };

auto all_numbers() { return data::range(0, size, {.split_size = 5000}); }

/// What it has read, in order, up to `most` elements.
numbers read_some(mishap first_run, std::size_t most, data::sharding sharding) {
  const auto strikes = [&](mishap kind) { return first_run == kind && this_task::attempt() == 0; };
  numbers own;
  for (const auto each : data::read(all_numbers(), {.sharding = sharding, .job = "shared"})) {
    own.push_back(each);
    if (own.size() == 12'345 && strikes(mishap::killed))
      std::raise(SIGKILL);
    if (own.size() == 12'345 && strikes(mishap::throws))
      throw std::runtime_error("not this time");
    if (own.size() == most)
      break;
  }
  if (strikes(mishap::killed_after_end))
    std::raise(SIGKILL);
  return own;
}

ref<numbers> reader(mishap first_run, std::size_t most = SIZE_MAX, const task_options& how = {}) {
  return submit<read_some>(how, first_run, most, data::sharding::dynamic);
}

bool has_each_once(const std::vector<ref<numbers>>& parts) {
  numbers all;
  for (const auto& each : get(parts))
    all.insert(all.end(), each.begin(), each.end());
  std::sort(all.begin(), all.end());
  numbers wanted(size);
  std::iota(wanted.begin(), wanted.end(), 0);
  return all == wanted;
}

} // namespace

BOOST_FIXTURE_TEST_CASE(each_element_counts_once_whenever_readers_are_killed, job) {
  const auto first = reader(mishap::killed_after_end, 30'001);
  first.get();
  BOOST_TEST(has_each_once({first, reader(mishap::killed), reader(mishap::killed_after_end),
                            reader(mishap::throws, SIZE_MAX, {.retry_exceptions = true}),
                            reader(mishap::none)}));
}

BOOST_FIXTURE_TEST_CASE(a_sole_reader_that_is_killed_twice_gets_everything, job) {
  const auto only = reader(mishap::killed);
  testing::kill(only);
  BOOST_TEST(has_each_once({only}));
}

BOOST_FIXTURE_TEST_CASE(what_a_task_had_read_when_it_failed_for_good_is_read_again, job) {
  BOOST_CHECK_THROW(reader(mishap::killed, SIZE_MAX, {.retries = 0}).get(), worker_crashed);
  BOOST_CHECK_THROW(reader(mishap::throws).get(), task_failed);
  BOOST_CHECK_THROW(reader(mishap::killed_after_end, SIZE_MAX, {.retries = 0}).get(),
                    worker_crashed);
  BOOST_TEST(has_each_once({reader(mishap::none)}));
}

BOOST_FIXTURE_TEST_CASE(without_splits_a_retry_fails_in_place_of_reading_a_part, job) {
  const auto retried = submit<read_some>(mishap::killed, SIZE_MAX, data::sharding::off);
  BOOST_TEST(contains(error_in<task_failed>(retried), "sharding"));
}

BOOST_AUTO_TEST_CASE(a_lost_result_is_made_again_after_the_head_has_forgotten_its_epoch) {
  cluster nodes;
  const runtime job(nodes.options());
  const auto lost = reader(mishap::none, 100'000, {.node = "b"});
  wait({lost}, 1);
  const auto rest = reader(mishap::none, SIZE_MAX, {.node = "c"});
  wait({rest}, 1);
  data::dispatcher().remove_job("shared");
  nodes.kill("b");
  BOOST_TEST(has_each_once({lost, rest}));
}

BOOST_AUTO_TEST_SUITE_END()
