#include "core/thread_pool.hpp"

#include <atomic>
#include <numeric>

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(thread_pool_test)

BOOST_AUTO_TEST_CASE(jobs_that_wait_for_each_other_all_run) {
  std::atomic<int> arrived = 0;
  thread_pool pool;
  for (int i = 0; i < 200; ++i)
    pool.run([&] {
      ++arrived;
      test::eventually([&] { return arrived == 200; });
    });
  BOOST_TEST(test::eventually([&] { return arrived == 200; }));
}

BOOST_AUTO_TEST_CASE(jobs_that_queue_for_a_lock_get_more_threads_only_slowly) {
  std::atomic<int> arrived = 0;
  std::atomic<int> looks = 0;
  std::atomic<bool> open = false;
  thread_pool pool({.jammed = [&] { return ++looks > 0; }});
  for (int i = 0; i < 1000; ++i)
    pool.run([&] {
      ++arrived;
      test::eventually([&] { return open.load(); });
    });
  BOOST_TEST(test::eventually([&] { return arrived >= 6; }));
  BOOST_TEST(looks >= 200);
  open = true;
}

BOOST_AUTO_TEST_CASE(one_thread_runs_jobs_in_order) {
  std::vector<int> order;
  std::atomic<bool> finished = false;
  thread_pool pool({.most_threads = 1});
  for (int i = 0; i < 1000; ++i)
    pool.run([&, i] { order.push_back(i); });
  pool.run([&] { finished = true; });
  BOOST_REQUIRE(test::eventually([&] { return finished.load(); }));
  std::vector<int> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  BOOST_TEST(order == expected);
}

BOOST_AUTO_TEST_SUITE_END()
