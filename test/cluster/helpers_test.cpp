// `as_completed`, `map`, `show_progress`, and the kills of <troupe/testing.hpp>.
#include <list>
#include <numeric>
#include <set>

#include <troupe/testing.hpp>

#include "work.hpp"

BOOST_FIXTURE_TEST_SUITE(helpers_test, test::job)

using namespace test;
using namespace work;
using troupe::ref;
using troupe::submit;
namespace testing = troupe::testing;

namespace {

long after(const tally& gate, std::size_t count) {
  gate.wait_for(count);
  return static_cast<long>(count);
}

/// Its children finish last first. By its rerun they are all ready, and would come first first.
std::vector<std::size_t> order_across_a_crash(const tally& gate) {
  std::vector<ref<long>> children;
  for (const std::size_t count : {3, 2, 1})
    children.push_back(submit<after>({.cpus = 0, .retries = 0}, gate, count));
  std::vector<std::size_t> order;
  const bool first = troupe::this_task::attempt() == 0;
  if (first)
    gate.add();
  for (const auto& each : troupe::as_completed(children)) {
    order.push_back(each.index);
    if (first)
      gate.add();
  }
  // Its answer shows that the tracker has all of that.
  troupe::nodes();
  if (first)
    std::abort();
  return order;
}

long fail_at_seven(long x, const tally& gate) {
  if (x > 7)
    gate.wait_for();
  return x == 7 ? fail("seven") : x;
}

std::vector<int> from_to(int first, int end) {
  std::vector<int> all(static_cast<std::size_t>(end - first));
  std::iota(all.begin(), all.end(), first);
  return all;
}

} // namespace

BOOST_AUTO_TEST_CASE(as_completed_gives_refs_in_the_order_that_they_finish) {
  const auto gate = new_tally();
  const auto slow = submit<after>({.cpus = 0, .retries = 0}, gate, 1);
  const auto failed = submit<fail>("no");
  std::vector<std::size_t> order;
  for (const auto& each : troupe::as_completed({slow, failed, slow})) {
    order.push_back(each.index);
    if (each == failed)
      BOOST_CHECK_THROW(each.get(0s), troupe::task_failed);
    else
      BOOST_TEST(each.get(0s) == 1);
    gate.add();
  }
  BOOST_TEST(order == (std::vector<std::size_t>{1, 0, 2}));
}

BOOST_AUTO_TEST_CASE(as_completed_takes_none_or_many_and_may_be_left_early) {
  std::vector<ref<long>> all;
  auto none = troupe::as_completed(all);
  BOOST_TEST((none.begin() == none.end()));
  for (long i = 0; i < 50'000; ++i)
    all.push_back(submit<add>(i, 1));
  BOOST_TEST((*troupe::as_completed(all).begin()).get() > 0);
  long total = 0;
  for (const auto& each : troupe::as_completed(all))
    total += each.get() == static_cast<long>(each.index) + 1 ? each.get() : 0;
  BOOST_TEST(total == sum_to(50'000));
}

BOOST_AUTO_TEST_CASE(as_completed_takes_more_during_its_loop) {
  auto walk = troupe::as_completed(std::vector<ref<long>>{});
  walk.add(submit<add>(0, 1));
  long total = 0;
  for (const auto& each : walk) {
    total += each.get();
    for (const long side : {0, 1})
      if (each.get() < 256)
        walk.add(submit<add>(2 * each.get(), side));
  }
  BOOST_TEST(total == sum_to(511));
}

BOOST_AUTO_TEST_CASE(as_completed_gives_a_rerun_the_same_order) {
  BOOST_TEST(submit<order_across_a_crash>(new_tally()).get(patience) ==
             (std::vector<std::size_t>{2, 1, 0}));
}

BOOST_AUTO_TEST_CASE(map_keeps_the_order_of_any_range) {
  const auto squares = troupe::map<square>(from_to(0, 300'000));
  BOOST_TEST(std::ranges::equal(squares, from_to(0, 300'000), {}, {}, square));
  BOOST_TEST(troupe::map<square>(std::list<int>{}).empty());
  BOOST_TEST(troupe::map<add>(std::list{1, 2}, submit<square>(3)) == (std::vector{10L, 11L}));
  constexpr auto first_two = [](std::string_view text) { return text.substr(0, 2); };
  BOOST_TEST(troupe::map<first_two>(std::vector{"abc", "def"}) ==
             (std::vector<std::string>{"ab", "de"}));
  BOOST_TEST(troupe::map<sum>(std::vector{numbers(3), numbers(4)}) == (std::vector{6L, 10L}));
  BOOST_TEST(troupe::map<[](bool x) { return !x; }>({.cpus = 0}, std::vector{true, false}) ==
             (std::vector{false, true}));
  const auto runs = new_tally();
  troupe::map<[](int, const tally& count) { count.add(); }>(std::array{1, 2, 3}, runs);
  BOOST_TEST(runs.count() == 3U);
}

BOOST_AUTO_TEST_CASE(map_gives_a_few_long_items_a_cpu_each) {
  constexpr auto meet = [](int, const tally& met) {
    met.add();
    met.wait_for(2);
    return true;
  };
  BOOST_TEST(troupe::map<meet>(std::array{1, 2}, new_tally()).size() == 2U);
}

BOOST_AUTO_TEST_CASE(map_with_a_timeout_gives_each_item_a_task) {
  constexpr auto alone = [](int) {
    // Each task's first child takes its id from another parent.
    return troupe::put(0).id().high;
  };
  const auto parents = troupe::map<alone>({.timeout = patience}, from_to(0, 40));
  BOOST_TEST(std::set(parents.begin(), parents.end()).size() == 40U);
}

BOOST_AUTO_TEST_CASE(map_throws_the_first_error_under_its_functions_name_and_cancels_the_rest) {
  const auto never = new_tally();
  const auto text =
      message_of<troupe::task_failed>([&] { troupe::map<fail_at_seven>(from_to(2, 60), never); });
  BOOST_TEST(contains(text, "fail_at_seven (item 5) threw std::out_of_range"));
  BOOST_TEST(submit<square>({.cpus = 2}, 3).get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(an_actor_that_is_killed_comes_back_with_its_state) {
  const auto total = troupe::spawn<counter>();
  for (long round = 1; round <= 3; ++round) {
    total.call<&counter::add>(1);
    const int before = total.call<&counter::pid>().get(patience);
    BOOST_TEST(testing::kill(total));
    BOOST_TEST(!is_alive(before));
    BOOST_TEST(total.call<&counter::value>().get(patience) == round);
  }
  const auto frail = troupe::spawn<counter>({.recover = troupe::recover::none});
  BOOST_TEST(testing::kill(frail));
  BOOST_CHECK_THROW(frail.call<&counter::value>().get(patience), troupe::actor_died);
  BOOST_TEST(!testing::kill(frail));
}

BOOST_AUTO_TEST_CASE(a_task_or_call_is_killed_only_once_it_has_started) {
  const auto gate = new_tally();
  constexpr auto run_twice = [](const tally& opened) {
    if (troupe::this_task::attempt() == 0)
      opened.wait_for();
    return troupe::this_task::attempt();
  };
  const auto task = submit<run_twice>(gate);
  BOOST_TEST(testing::kill(task));
  BOOST_TEST(task.get(patience) == 1);
  BOOST_TEST(!testing::kill(task));

  const auto fresh = troupe::spawn<counter>({.recover = troupe::recover::fresh});
  const auto call = fresh.call<&counter::hold>(new_tally(), gate);
  BOOST_TEST(testing::kill(call));
  BOOST_CHECK_THROW(call.get(patience), troupe::worker_crashed);
}

BOOST_AUTO_TEST_CASE(work_survives_the_death_of_all_workers) {
  BOOST_TEST(testing::kill_workers() == 0);
  const auto started = new_tally();
  const auto gate = new_tally();
  const std::vector held{submit<hold>(started, gate), submit<hold>(started, gate)};
  started.wait_for(2);
  BOOST_TEST(testing::kill_workers() >= 2);
  gate.add();
  BOOST_TEST(troupe::get(held, patience) == (std::vector{7L, 7L}));
}

BOOST_AUTO_TEST_CASE(progress_is_drawn_only_on_a_terminal) {
  const auto piped = run({"test_observed", "progress"});
  BOOST_TEST(piped.status == 0);
  BOOST_TEST(piped.err.empty());
  const std::string program = PROGRAMS "/test_observed";
  const auto drawn = run(on_a_terminal({program, "progress"})).out;
  BOOST_TEST(contains(drawn, " left\033[K\r"));
  BOOST_TEST(contains(drawn, "####] 100% 12/12, "));
}

BOOST_AUTO_TEST_SUITE_END()
