#include <set>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::runtime;
using troupe::spawn;
using troupe::submit;

namespace {

using interval =
    std::pair<std::chrono::steady_clock::time_point, std::chrono::steady_clock::time_point>;

interval take_a_while() {
  const auto start = std::chrono::steady_clock::now();
  std::this_thread::sleep_for(20ms);
  return {start, std::chrono::steady_clock::now()};
}

long most_at_once(const troupe::task_options& options) {
  std::vector<ref<interval>> refs(12);
  std::generate(refs.begin(), refs.end(), [&] { return submit<take_a_while>(options); });
  const auto all = troupe::get(refs);
  long most = 0;
  for (const auto& one : all)
    most = std::max(most, std::count_if(all.begin(), all.end(), [&](const auto& other) {
                      return other.first <= one.first && one.first < other.second;
                    }));
  return most;
}

std::pair<std::vector<int>, std::string> devices(const tally& started, std::size_t together) {
  started.add();
  started.wait_for(together);
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return {troupe::this_task::gpu_ids(), visible != nullptr ? visible : "unset"};
}

struct gpu_user {
  std::vector<int> ids() const { return troupe::this_task::gpu_ids(); }
  long via_task(long x) const { return submit<square>(x).get(); }
};

/// Waits with `wait`, which never runs a child in its parent's place, so every level blocks.
long blocking_fib(int n) {
  if (n < 2)
    return n;
  const std::vector parts{submit<blocking_fib>(n - 1), submit<blocking_fib>(n - 2)};
  troupe::wait(parts, 2);
  return sum(troupe::get(parts));
}

long wait_for(const ref<long>& other, const tally& started) {
  started.add();
  return other.get();
}

runtime with_devices() {
  return runtime({.cluster = "", .cpus = 4, .gpus = 2, .resources = {{"ssd", 1}}});
}

} // namespace

BOOST_AUTO_TEST_SUITE(resources_test)

BOOST_AUTO_TEST_CASE(tasks_never_exceed_the_nodes_resources) {
  const auto job = with_devices();
  BOOST_TEST(most_at_once({}) <= 4);
  BOOST_TEST(most_at_once({.cpus = 2}) <= 2);
  BOOST_TEST(most_at_once({.cpus = 3}) == 1);
  BOOST_TEST(most_at_once({.gpus = 1}) <= 2);
  BOOST_TEST(most_at_once({.cpus = 0, .resources = {{"ssd", 1}}}) == 1);
}

BOOST_AUTO_TEST_CASE(every_cpu_is_used_and_tasks_that_need_none_run_beside_them) {
  const folder files;
  const runtime job(alone(3));
  const tally started{files / "started"};
  std::vector<ref<long>> held(3);
  std::generate(held.begin(), held.end(),
                [&] { return submit<hold>(started, tally{files / "gate"}); });
  BOOST_TEST(eventually([&] { return started.count() == 3; }));
  BOOST_TEST(submit<square>({.cpus = 0}, 3).get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(a_node_without_cpus_gets_only_the_actors_that_ask_for_it) {
  const cluster nodes({"cpus = 0", "cpus = 1"});
  const runtime job(nodes.options());
  const auto asking = troupe::spawn<counter>({.node = "a"});
  BOOST_TEST(asking.call<&counter::node>().get(patience) == "a");
  submit<square>(1).get(patience);
  std::vector<troupe::actor<counter>> others(4);
  for (auto& each : others)
    each = troupe::spawn<counter>();
  for (const auto& each : others)
    BOOST_TEST(each.call<&counter::node>().get(patience) == "b");
}

BOOST_AUTO_TEST_CASE(each_gpu_has_one_holder_who_alone_can_see_it) {
  const folder files;
  const auto job = with_devices();
  const tally pair{files / "pair"};
  const auto halves = troupe::get(
      std::vector{submit<devices>({.gpus = 1}, pair, 2), submit<devices>({.gpus = 1}, pair, 2)});
  BOOST_TEST((std::set{halves[0].second, halves[1].second} == std::set<std::string>{"0", "1"}));
  BOOST_TEST(std::to_string(halves[0].first.at(0)) == halves[0].second);
  BOOST_TEST(submit<devices>({.gpus = 2}, pair, 0).get().second == "0,1");
  const auto none = submit<devices>(pair, 0).get();
  BOOST_TEST(none.first.empty());
  BOOST_TEST(none.second.empty());
}

BOOST_AUTO_TEST_CASE(an_actor_holds_its_gpus_until_it_stops_and_the_next_waits) {
  const auto job = with_devices();
  const auto first = spawn<gpu_user>({.gpus = 2});
  BOOST_TEST(first.call<&gpu_user::ids>().get().size() == 2);
  const auto waiting = spawn<gpu_user>({.gpus = 1}).call<&gpu_user::ids>();
  BOOST_TEST(submit<square>(2).get() == 4); // It passes over what does not fit.
  BOOST_CHECK_THROW(waiting.get(100ms), troupe::timed_out);
  first.stop();
  BOOST_TEST(waiting.get(patience).size() == 1);
}

BOOST_AUTO_TEST_CASE(a_crash_frees_what_the_task_held) {
  const auto job = with_devices();
  const troupe::task_options everything{
      .cpus = 4, .gpus = 2, .resources = {{"ssd", 1}}, .retries = 1};
  BOOST_CHECK_THROW(submit<[] { std::abort(); }>(everything).get(), troupe::worker_crashed);
  BOOST_TEST(submit<square>(everything, 2).get(patience) == 4);
}

BOOST_AUTO_TEST_CASE(an_actors_methods_take_a_cpu_only_while_they_run) {
  const runtime job(alone(1));
  const auto a = spawn<gpu_user>({.cpus = 1});
  const auto b = spawn<gpu_user>({.cpus = 1});
  std::vector<ref<long>> calls;
  for (long i = 1; i <= 50; ++i)
    calls.push_back((i % 2 == 0 ? a : b).call<&gpu_user::via_task>(i));
  BOOST_TEST(sum(troupe::get(calls)) == 42'925);
}

BOOST_AUTO_TEST_CASE(a_blocked_task_frees_its_cpu_but_not_its_gpus) {
  const folder files;
  const runtime job({.cluster = "", .cpus = 1, .gpus = 1});
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const auto slow = spawn<counter>().call<&counter::hold>(tally{files / "unused"}, gate);
  const auto blocked = submit<wait_for>({.gpus = 1}, slow, started);
  started.wait_for();
  const auto needs_gpu = submit<square>({.gpus = 1}, 2);
  BOOST_TEST(submit<square>(3).get(patience) == 9);
  BOOST_CHECK_THROW(needs_gpu.get(100ms), troupe::timed_out);
  gate.add();
  BOOST_TEST(blocked.get() + needs_gpu.get() == 11);
}

BOOST_AUTO_TEST_CASE(recursion_finishes_on_one_cpu_in_one_process) {
  const runtime job(alone(1));
  BOOST_TEST(submit<fib>(25).get() == 75'025);
  BOOST_TEST(submit<blocking_fib>(17).get() == 1597);
  BOOST_TEST(children_of(::getpid()).size() == 1);
}

BOOST_AUTO_TEST_CASE(a_thousand_tasks_can_be_blocked_at_once) {
  const folder files;
  const runtime job(alone(2));
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const auto slow = spawn<counter>().call<&counter::hold>(tally{files / "unused"}, gate);
  std::vector<ref<long>> blocked(1000);
  std::generate(blocked.begin(), blocked.end(), [&] { return submit<wait_for>(slow, started); });
  BOOST_TEST(eventually([&] { return started.count() == 1000; }));
  BOOST_TEST(children_of(::getpid()).size() <= 3);
  gate.add();
  BOOST_TEST(sum(troupe::get(blocked)) == 7000);
}

BOOST_AUTO_TEST_CASE(tasks_of_any_shape_start_in_order_on_one_cpu) {
  const runtime job(alone(1));
  std::vector<ref<std::chrono::steady_clock::time_point>> refs;
  refs.reserve(300);
  for (int i = 0; i < 300; ++i)
    refs.push_back(submit<[] { return std::chrono::steady_clock::now(); }>(
        {.timeout = i % 50 == 25 ? patience : 0s}));
  const auto times = troupe::get(refs);
  BOOST_TEST(std::is_sorted(times.begin(), times.end()));
}

BOOST_AUTO_TEST_CASE(what_can_never_fit_is_compared_with_what_there_is) {
  using troupe::unschedulable;
  const auto job = with_devices();
  BOOST_TEST(error_in<unschedulable>(submit<square>({.gpus = 999}, 1)) ==
             "task work::square needs 999 gpus, but the largest node (local) has 2");
  BOOST_TEST(contains(error_in<unschedulable>(submit<pid>({.resources = {{"tpu", 1}}})),
                      "1 of resource 'tpu'"));
  BOOST_TEST(contains(error_in<unschedulable>(spawn<counter>({.cpus = 5}).call<&counter::value>()),
                      "needs 5 cpus"));
}

BOOST_AUTO_TEST_CASE(submit_lets_through_a_backlog_that_cannot_run) {
  const folder files;
  const runtime job(alone(2));
  const tally gate{files / "gate"};
  const auto late = submit<hold>(tally{files / "started"}, gate);
  const std::string megabyte(1 << 20, 'x');
  constexpr auto size_of = [](long, std::string_view text) { return std::ssize(text); };
  std::vector<ref<long>> sizes(320);
  std::generate(sizes.begin(), sizes.end(), [&] { return submit<size_of>(late, megabyte); });
  gate.add();
  BOOST_TEST(sum(troupe::get(sizes)) == 320L << 20);
}

BOOST_AUTO_TEST_CASE(submit_blocks_while_the_backlog_is_over_budget) {
  const folder files;
  const runtime job(alone(1));
  const tally ran{files / "ran"};
  const std::string bulk(8 << 20, 'x');
  constexpr auto slow = [](const tally& done, std::string_view) {
    std::this_thread::sleep_for(30ms);
    done.add();
  };
  for (std::size_t sent = 1; sent <= 80; ++sent) {
    submit<slow>(ran, bulk);
    BOOST_TEST(sent - ran.count() <= 40);
  }
}

BOOST_AUTO_TEST_SUITE_END()
