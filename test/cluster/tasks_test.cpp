#include <set>
#include <unordered_map>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::submit;

namespace {

std::string greet(const std::string& a, std::string_view b, const char* c) {
  return a + std::string(b) + c;
}
void touch(const tally& touched) { touched.add(); }
long unwrap(const ref<long>& inner) { return inner.get(); }
ref<long> forward(long x) { return submit<square>(x); }
long add_all(const std::vector<ref<long>>& all) { return sum(troupe::get(all)); }
int descend(int left) { return left == 1 ? 1 : 1 + submit<descend>(left - 1).get(); }

long from_own_thread(long x) {
  long result = 0;
  std::thread([&] { result = submit<square>(x).get(); }).join();
  return result;
}

void heed_cancel(const tally& started, const tally& noticed) {
  started.add();
  while (!troupe::this_task::cancel_requested())
    std::this_thread::sleep_for(1ms);
  noticed.add();
}

void note_pid_and_hang(const std::string& path, const tally& started) {
  std::ofstream(path) << ::getpid();
  started.add();
  for (;;)
    ::pause();
}

int global_set_in_main = 0;

} // namespace

BOOST_FIXTURE_TEST_SUITE(tasks_test, job)

BOOST_AUTO_TEST_CASE(a_task_runs_in_another_process_that_has_not_run_main) {
  global_set_in_main = 1;
  BOOST_TEST(submit<pid>().get() != ::getpid());
  BOOST_TEST(submit<[] { return global_set_in_main; }>().get() == 0);
}

BOOST_AUTO_TEST_CASE(lambdas_with_one_signature_stay_distinct) {
  BOOST_TEST(submit<[](int x) { return x + 1; }>(1).get() == 2);
  BOOST_TEST(submit<[](int x) { return x + 2; }>(1).get() == 3);
}

BOOST_AUTO_TEST_CASE(arguments_are_copied_as_the_parameters_owning_type) {
  std::string changing = "a";
  const auto result = submit<greet>(changing.c_str(), "b", "c");
  changing[0] = 'x';
  BOOST_TEST(result.get() == "abc");
  BOOST_TEST(submit<square>(short{3}).get() == 9);
  BOOST_TEST(submit<sum>(numbers(100)).get() == 5050);
}

BOOST_AUTO_TEST_CASE(a_void_task_gives_a_ref_to_wait_on) {
  const auto touched = new_tally();
  troupe::get(std::vector{submit<touch>(touched), submit<touch>(touched)});
  BOOST_TEST(touched.count() == 2);
}

BOOST_AUTO_TEST_CASE(a_ref_argument_is_awaited_unless_the_parameter_is_a_ref) {
  const auto nine = submit<square>(3);
  BOOST_TEST(submit<add>(nine, nine).get() == 18);
  BOOST_TEST(submit<add>(troupe::put(1), 2).get() == 3);
  BOOST_TEST(submit<unwrap>(nine).get() == 9);
  BOOST_TEST(submit<greet>(troupe::put("a"), troupe::put("b"), troupe::put("c")).get() == "abc");
}

BOOST_AUTO_TEST_CASE(a_returned_ref_is_not_flattened) {
  const ref<ref<long>> outer = submit<forward>(4);
  BOOST_TEST(outer.get().get() == 16);
  BOOST_TEST(submit<unwrap>(outer).get() == 16);
}

BOOST_AUTO_TEST_CASE(refs_inside_a_value_outlive_the_callers_own) {
  const auto total = [] {
    std::vector<ref<long>> squares;
    for (long i = 1; i <= 100; ++i)
      squares.push_back(submit<square>(i));
    return submit<add_all>(squares);
  }();
  BOOST_TEST(total.get() == 338350);
}

BOOST_AUTO_TEST_CASE(many_tasks_each_give_their_own_result) {
  std::vector<ref<long>> refs;
  std::vector<long> expected;
  for (long i = 0; i < 50'000; ++i) {
    refs.push_back(submit<square>(i));
    expected.push_back(i * i);
  }
  BOOST_TEST((troupe::get(refs) == expected));
}

BOOST_AUTO_TEST_CASE(a_long_chain_completes) {
  auto last = troupe::put(0L);
  for (int i = 0; i < 10'000; ++i)
    last = submit<add>(last, 1);
  BOOST_TEST(last.get() == 10'000);
}

BOOST_AUTO_TEST_CASE(tasks_nest) {
  BOOST_TEST(submit<fib>(20).get() == 6765);
  BOOST_TEST(submit<from_own_thread>(5).get() == 25);
}

BOOST_AUTO_TEST_CASE(nesting_reaches_its_limit_and_no_further) {
  BOOST_TEST(submit<descend>(10'000).get() == 10'000);
  BOOST_TEST(contains(error_in<troupe::task_failed>(submit<descend>(10'001)), "limit of 10000"));
}

BOOST_AUTO_TEST_CASE(dropping_a_ref_does_not_cancel) {
  const auto touched = new_tally();
  submit<touch>(touched);
  BOOST_TEST(eventually([&] { return touched.count() == 1; }));
}

BOOST_AUTO_TEST_CASE(many_threads_submit_and_share_refs) {
  const auto shared = submit<square>(2);
  std::vector<long> totals(4);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (auto& total : totals)
    threads.emplace_back([&] {
      for (long i = 1; i <= 300; ++i)
        total += submit<add>(ref<long>(shared), i).get();
    });
  for (auto& each : threads)
    each.join();
  BOOST_TEST(totals == std::vector<long>(4, sum_to(300) + 1200));
}

BOOST_AUTO_TEST_CASE(wait_gives_the_ready_and_the_pending_in_order) {
  const auto gate = new_tally();
  const std::vector refs{submit<hold>(new_tally(), gate), submit<square>(2), submit<fail>("x")};
  const auto [ready, pending] = troupe::wait(refs, 2);
  BOOST_TEST((ready == std::vector{refs[1], refs[2]}));
  BOOST_TEST((pending == std::vector{refs[0]}));
  BOOST_TEST(troupe::wait(refs, 1).ready.size() == 1);
  BOOST_TEST(troupe::wait(refs, 3, 20ms).ready.size() == 2);
  BOOST_TEST(contains(message_of<troupe::error>([&] { troupe::wait(refs, 4); }), "4 of 3 refs"));
  gate.add();
  BOOST_TEST(troupe::wait(refs, 3).pending.empty());
  BOOST_CHECK_THROW(refs[2].get(), troupe::task_failed);
}

BOOST_AUTO_TEST_CASE(refs_can_be_listed_in_any_range_and_used_as_keys) {
  const std::array both{submit<square>(2), submit<square>(3)};
  BOOST_TEST(troupe::get(both, patience) == (std::vector<long>{4, 9}));
  BOOST_TEST(troupe::wait({both[0], both[1]}, 2).ready.size() == 2);
  BOOST_TEST(sum(troupe::get(std::set{both[0], both[1], both[0]})) == 13);
  const std::unordered_map<ref<long>, int> places{{both[0], 0}, {both[1], 1}};
  BOOST_TEST(places.at(troupe::wait(both, 2).ready[1]) == 1);
}

BOOST_AUTO_TEST_CASE(a_timed_get_leaves_the_task_running) {
  const auto gate = new_tally();
  const auto held = submit<hold>(new_tally(), gate);
  BOOST_TEST(contains(message_of<troupe::timed_out>([&] { held.get(10ms); }), "task work::hold"));
  BOOST_CHECK_THROW(troupe::get({submit<square>(1), held}, 10ms), troupe::timed_out);
  BOOST_CHECK_THROW(held.get(0s), troupe::timed_out);
  gate.add();
  BOOST_TEST(held.get(std::chrono::hours::max()) == 7);
}

BOOST_AUTO_TEST_CASE(short_tasks_do_not_sit_behind_a_long_one) {
  // These teach the scheduler to queue tasks deeply.
  std::vector<ref<long>> quick(2000);
  std::generate(quick.begin(), quick.end(), [] { return submit<square>(1); });
  troupe::get(quick);
  const auto gate = new_tally();
  std::generate(quick.begin(), quick.begin() + 1000, [] { return submit<square>(1); });
  const auto slow = submit<hold>(new_tally(), gate);
  std::generate(quick.begin() + 1000, quick.end(), [] { return submit<square>(1); });
  BOOST_TEST(troupe::wait(quick, quick.size(), patience).pending.empty());
  gate.add();
}

BOOST_AUTO_TEST_CASE(cancel_settles_a_waiting_task_and_its_dependants) {
  const auto gate = new_tally();
  const auto held = submit<hold>(new_tally(), gate);
  const auto waiting = submit<square>(held);
  const auto dependant = submit<square>(waiting);
  BOOST_TEST(troupe::cancel(waiting));
  BOOST_CHECK_THROW(waiting.get(0s), troupe::cancelled);
  BOOST_TEST(contains(error_in<troupe::cancelled>(dependant), "task work::square was cancelled"));
  gate.add();
  BOOST_TEST(held.get() == 7);
  BOOST_TEST(!troupe::cancel(held));
  BOOST_TEST(held.get() == 7);
}

BOOST_AUTO_TEST_CASE(a_running_task_sees_its_cancellation) {
  const auto started = new_tally();
  const auto noticed = new_tally();
  const auto running = submit<heed_cancel>(started, noticed);
  started.wait_for();
  BOOST_TEST(troupe::cancel(running));
  BOOST_CHECK_THROW(running.get(0s), troupe::cancelled);
  BOOST_TEST(eventually([&] { return noticed.count() == 1; }));
}

BOOST_AUTO_TEST_CASE(a_task_that_ignores_cancellation_is_killed_and_not_rerun) {
  const auto pid_file = new_tally().path;
  const auto started = new_tally();
  const auto running = submit<note_pid_and_hang>(pid_file, started);
  started.wait_for();
  troupe::cancel(running);
  BOOST_TEST(eventually([&] { return !is_alive(std::stoi(read_file(pid_file))); }));
  BOOST_TEST(submit<square>(3).get() == 9);
  BOOST_TEST(started.count() == 1);
}

BOOST_AUTO_TEST_CASE(a_task_past_its_timeout_is_killed_and_not_rerun) {
  const auto started = new_tally();
  const auto late = submit<hold>({.name = "slow", .timeout = 500ms}, started, new_tally());
  BOOST_TEST(
      contains(error_in<troupe::timed_out>(late), "task slow ran past its timeout of 0.5 s"));
  BOOST_TEST(submit<square>({.timeout = patience}, 3).get() == 9);
  BOOST_TEST(started.count() <= 1);
}

BOOST_AUTO_TEST_CASE(events_keep_every_value_in_time_order) {
  const std::string key("k\0y", 3);
  const std::string binary("\0\xff", 2);
  troupe::log_event(key, binary);
  submit<[](const std::string& k) {
    troupe::log_event(k, "same");
    troupe::log_event(k, "same");
  }>(key)
      .get();
  troupe::log_event(key, std::string(3 << 20, 'x'));
  troupe::log_event(key, "last");
  const auto all = troupe::events(key);
  BOOST_REQUIRE_EQUAL(all.size(), 5);
  BOOST_TEST(all[0].value == binary);
  BOOST_TEST(all[2].value == "same");
  BOOST_TEST(all[4].value == "last");
  BOOST_TEST(troupe::events("k").empty());
}

BOOST_AUTO_TEST_CASE(a_task_knows_its_node_and_all_the_others) {
  std::set<std::string> names;
  for (const auto& each : submit<troupe::nodes>().get())
    names.insert(each.name);
  BOOST_TEST(names.size() == troupe::nodes().size());
  for (const auto& name : names)
    BOOST_TEST(submit<node>({.node = name}).get() == name);
}

BOOST_AUTO_TEST_SUITE_END()
