#include "net/event_loop.hpp"

#include <csignal>
#include <numeric>

#include <pthread.h>
#include <sys/eventfd.h>

#include "net/socket_events.hpp"
#include "support/checks.hpp"

using namespace troupe;
using test::eventually;

namespace {

struct running_loop {
  net::event_loop loop;
  std::jthread own{[this] { loop.run(); }};

  ~running_loop() { loop.finish(); }

  /// Tries until the calling thread gets the turn, which the loop's own may have just now.
  void as_borrowed_thread(const std::function<void()>& body) {
    BOOST_REQUIRE(eventually([&] {
      bool ran = false;
      loop.serve_until([&, polls = 0]() mutable {
        if ((ran = loop.is_inside()))
          body();
        return ran || ++polls > 1;
      });
      return ran;
    }));
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(event_loop_test, running_loop)

BOOST_AUTO_TEST_CASE(work_runs_one_at_a_time_and_in_each_threads_order_however_it_is_posted) {
  constexpr int each = 20'000;
  std::array<std::vector<int>, 3> seen;
  int unguarded = 0;
  std::atomic<int> finished = 0;
  const auto flood = [&](std::vector<int>& own) {
    for (int i = 0; i < each; ++i) {
      const auto work = [&, i] {
        own.push_back(i);
        ++unguarded;
        ++finished;
      };
      i % 3 == 0 ? loop.post_and_serve(work) : loop.post(work);
      if (i % 1000 == 0)
        loop.serve_until([polls = 0]() mutable { return ++polls > 3; });
    }
  };
  std::jthread first(flood, std::ref(seen[0]));
  std::jthread second(flood, std::ref(seen[1]));
  flood(seen[2]);
  BOOST_REQUIRE(eventually([&] { return finished == 3 * each; }));
  std::vector<int> in_order(each);
  std::iota(in_order.begin(), in_order.end(), 0);
  BOOST_TEST(unguarded == 3 * each);
  for (const auto& own : seen)
    BOOST_TEST((own == in_order));
}

BOOST_AUTO_TEST_CASE(what_a_guest_leaves_undone_falls_to_the_own_thread) {
  const auto bell = std::make_shared<descriptor>(::eventfd(0, 0));
  std::unique_ptr<net::socket_events> watch;
  std::atomic<std::thread::id> heard;
  std::atomic<std::thread::id> ran;
  as_borrowed_thread([&] {
    watch = std::make_unique<net::socket_events>(loop, bell->get(), bell, [&] {
      watch.reset();
      heard = std::this_thread::get_id();
    });
    ::eventfd_write(bell->get(), 1);
  });
  BOOST_TEST(eventually([&] { return heard == own.get_id(); }));
  as_borrowed_thread([&] { loop.post([&] { ran = std::this_thread::get_id(); }); });
  BOOST_TEST(eventually([&] { return ran == own.get_id(); }));
}

BOOST_AUTO_TEST_CASE(a_guest_can_borrow_the_own_thread_and_gets_its_exception) {
  std::thread::id ran;
  as_borrowed_thread([&] {
    loop.run_on_own_thread([&] { ran = std::this_thread::get_id(); });
    BOOST_CHECK_THROW(loop.run_on_own_thread([] { throw std::range_error(""); }), std::range_error);
  });
  BOOST_TEST((ran == own.get_id()));
}

BOOST_AUTO_TEST_CASE(a_borrowed_thread_takes_no_signal) {
  sigset_t inside;
  sigset_t after;
  as_borrowed_thread([&] { ::pthread_sigmask(SIG_BLOCK, nullptr, &inside); });
  ::pthread_sigmask(SIG_BLOCK, nullptr, &after);
  BOOST_TEST(sigismember(&inside, SIGINT) == 1);
  BOOST_TEST(sigismember(&after, SIGINT) == 0);
}

BOOST_AUTO_TEST_CASE(a_thread_with_another_policy_is_never_a_guest) {
  as_borrowed_thread([] {});
  bool entered = false;
  std::thread([&] {
    const sched_param none{};
    ::sched_setscheduler(0, ::sched_getscheduler(0) == SCHED_IDLE ? SCHED_BATCH : SCHED_IDLE,
                         &none);
    loop.serve_until(
        [&, polls = 0]() mutable { return (entered = loop.is_inside()) || ++polls > 20; });
  }).join();
  BOOST_TEST(!entered);
}

#ifndef __SANITIZE_THREAD__ // It enlarges every stack.
BOOST_AUTO_TEST_CASE(a_thread_with_a_small_stack_is_never_a_guest) {
  std::atomic<int> on_own_thread = 0;
  std::function<void()> body = [&] {
    for (int i = 1; i <= 20; ++i) {
      loop.post_and_serve([&] { on_own_thread += std::this_thread::get_id() == own.get_id(); });
      std::this_thread::sleep_for(1ms);
    }
  };
  pthread_attr_t small;
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, std::size_t{128} << 10U);
  pthread_t thread{};
  const auto start = [](void* any) -> void* {
    return (*static_cast<std::function<void()>*>(any))(), nullptr;
  };
  BOOST_REQUIRE_EQUAL(::pthread_create(&thread, &small, start, &body), 0);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&small);
  BOOST_TEST(eventually([&] { return on_own_thread == 20; }));
}
#endif

BOOST_AUTO_TEST_SUITE_END()
