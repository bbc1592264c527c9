// What a task reads from a shared data job counts only when that task finishes.
#include <future>

#include <troupe/data.hpp>
#include <troupe/dispatcher.hpp>
#include <troupe/gang.hpp>
#include <troupe/testing.hpp>

#include "core/thread_pool.hpp"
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

/// Its first run tells `witness` what it has read, which a rerun must then repeat.
async<numbers> read_between_waits(promise<numbers> witness) {
  numbers own;
  for (const auto each : data::read(all_numbers(), {.job = "shared"})) {
    own.push_back(each);
    if (own.size() % 1000 == 0)
      co_await after(1ms);
  }
  witness.set_value(own);
  this_task::id();
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
  co_return own;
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

void touch(const std::string& file) { std::ofstream{file}; }
void await_file(const std::string& file) {
  while (!std::filesystem::exists(file))
    std::this_thread::sleep_for(5ms);
}

numbers read_and_linger(const std::string& stem) {
  auto own = read_some(mishap::none, SIZE_MAX, data::sharding::dynamic);
  touch(stem + ".ended");
  await_file(stem + ".go");
  return own;
}

/// The first two meet, and then one of them dies.
numbers read_and_stay(int number, const std::string& stem) {
  numbers own;
  for (const auto each :
       data::read(all_numbers(), {.job = "shared", .stay = true, .threads = 1, .prefetch = 2})) {
    own.push_back(each);
    if (own.size() == 1 && number < 2) {
      touch(stem + std::to_string(number));
      await_file(stem + std::to_string(1 - number));
    }
    if (number == 0 && this_task::attempt() == 0)
      std::raise(SIGKILL);
  }
  return own;
}

numbers read_on_two_threads() {
  auto input = data::read(all_numbers(), {.job = "shared"});
  numbers own;
  const auto take = [&](std::size_t until) {
    for (std::optional<std::int64_t> next; own.size() < until && (next = input.next());)
      own.push_back(*next);
  };
  take(7000);
  std::async(std::launch::async, take, 19'000).get();
  take(31'000);
  if (this_task::attempt() == 0) {
    nodes(); // Its steps have now been recorded.
    std::raise(SIGKILL);
  }
  take(SIZE_MAX);
  return own;
}

numbers read_on_own_thread(mishap first_run) {
  numbers own;
  std::thread([&] {
    for (const auto each :
         data::read(all_numbers(), {.job = "shared", .epoch = static_cast<int>(first_run)}))
      own.push_back(each);
  }).join();
  if (this_task::attempt() == 0 && first_run == mishap::throws)
    throw std::runtime_error("not this time");
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
  return own;
}

/// A pool of one thread, which the first to use it starts.
numbers on_pool(std::function<numbers()> action) {
  static auto* const threads = new thread_pool({.most_threads = 1});
  std::packaged_task<numbers()> job(std::move(action));
  std::atomic<bool> is_done = false;
  threads->run([&] {
    job();
    is_done = true;
  });
  while (!is_done)
    std::this_thread::sleep_for(1ms);
  return job.get_future().get();
}

numbers read_on_pool(mishap first_run) {
  auto own = on_pool([] { return read_some(mishap::none, SIZE_MAX, data::sharding::dynamic); });
  if (this_task::attempt() == 0 && first_run == mishap::throws)
    throw std::runtime_error("not this time");
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
  return own;
}

void start_pool() {
  on_pool([] { return numbers{}; });
}

struct pool_user {
  void start() { start_pool(); }
  numbers read() { return read_on_pool(mishap::killed); }
};

numbers share_pool_with_child() {
  start_pool();
  return submit<read_on_pool>(mishap::killed).get();
}

numbers read_as_rank(gang& ranks, const std::string& stem) {
  if (ranks.rank() == 1 && ranks.generation() == 0) {
    await_file(stem);
    std::raise(SIGKILL);
  }
  auto own = read_some(mishap::none, SIZE_MAX, data::sharding::dynamic);
  touch(stem);
  return own;
}

struct collector {
  numbers own;

  numbers collect() {
    for (const auto each : data::read(all_numbers(), {.job = "shared"})) {
      own.push_back(each);
      if (own.size() == 12'345)
        throw std::runtime_error("a bad record");
    }
    return own;
  }
};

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
  BOOST_CHECK_THROW(reader(mishap::killed_after_end, 30'001, {.retries = 0}).get(), worker_crashed);
  BOOST_TEST(has_each_once({reader(mishap::none)}));
}

BOOST_FIXTURE_TEST_CASE(a_reader_that_has_ended_takes_nothing_that_comes_back, job) {
  const folder files;
  std::optional own(data::read(all_numbers(), {.job = "shared"}));
  const auto first = put(numbers{own->next().value()});
  const auto lingering = submit<read_and_linger>(files / "signal");
  await_file(files / "signal.ended");
  own.reset();
  std::this_thread::sleep_for(500ms);
  const auto rest = reader(mishap::none);
  rest.get();
  touch(files / "signal.go");
  BOOST_TEST(has_each_once({first, lingering, rest}));
}

BOOST_AUTO_TEST_CASE(readers_that_stay_leave_a_cpu_for_the_retry_that_they_wait_for) {
  const runtime job({.cpus = 2});
  const folder files;
  std::vector<ref<numbers>> parts(4);
  for (int number = 0; auto& each : parts)
    each = submit<read_and_stay>(number++, files / "began");
  BOOST_TEST(has_each_once(parts));
}

BOOST_FIXTURE_TEST_CASE(a_coroutines_reading_is_recorded_across_its_waits, job) {
  const std::vector<promise<numbers>> witnesses(4);
  std::vector<ref<numbers>> parts(witnesses.size());
  std::ranges::transform(witnesses, parts.begin(),
                         [](const auto& each) { return submit<read_between_waits>(each); });
  BOOST_TEST(has_each_once(parts));
  for (std::size_t i = 0; i < parts.size(); ++i)
    BOOST_TEST((parts[i].get() == witnesses[i].ref().get()));
}

BOOST_FIXTURE_TEST_CASE(a_task_may_lend_its_reader_to_another_thread, job) {
  BOOST_TEST(has_each_once({submit<read_on_two_threads>()}));
}

BOOST_FIXTURE_TEST_CASE(a_gangs_restart_reads_again_what_a_rank_that_had_returned_had, job) {
  const folder files;
  const auto parts = run_gang<read_as_rank>({.ranks = 2, .oversubscribe = true}, files / "read");
  BOOST_TEST(has_each_once({put(parts.at(0)), put(parts.at(1))}));
}

BOOST_FIXTURE_TEST_CASE(a_retry_gets_what_a_thread_of_the_first_run_had_read, job) {
  for (const auto first_run : {mishap::killed, mishap::throws})
    BOOST_TEST(has_each_once({submit<read_on_own_thread>({.retry_exceptions = true}, first_run)}));
}

BOOST_AUTO_TEST_CASE(a_retry_gets_what_its_first_run_had_read_on_a_pool_that_another_started) {
  for (const auto first_run : {mishap::killed, mishap::throws}) {
    const runtime job(alone(1));
    submit<start_pool>().get();
    BOOST_TEST(has_each_once({submit<read_on_pool>({.retry_exceptions = true}, first_run)}));
  }
  const runtime job(alone(1));
  const auto user = spawn<pool_user>();
  user.call<&pool_user::start>().get();
  BOOST_TEST(has_each_once({user.call<&pool_user::read>()}));
}

BOOST_AUTO_TEST_CASE(a_retry_fails_if_a_pool_may_have_read_for_it_or_for_another) {
  const runtime job(alone(1));
  BOOST_TEST(contains(error_in<task_failed>(submit<share_pool_with_child>()),
                      "a thread that several tasks may share"));
}

BOOST_FIXTURE_TEST_CASE(what_a_method_had_read_before_it_threw_counts, job) {
  const auto keeper = spawn<collector>();
  BOOST_CHECK_THROW(keeper.call<&collector::collect>().get(), task_failed);
  BOOST_TEST(has_each_once({keeper.call<&collector::collect>()}));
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
