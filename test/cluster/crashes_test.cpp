// Workers and nodes that die, or stop, while work is under way.
#include <random>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "config/address.hpp"
#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::runtime;
using troupe::submit;

namespace {

int attempt_of(const tally& poison_runs, bool poison, int signal) {
  if (poison) {
    poison_runs.add();
    std::raise(signal);
  }
  return troupe::this_task::attempt();
}

std::string hold_on_first_attempt(const tally& started) {
  started.add();
  while (troupe::this_task::attempt() == 0)
    ::pause();
  return troupe::this_task::node();
}

long crash_at_first(int depth, int signal) {
  if (depth > 0)
    return sum(troupe::get(
        {submit<crash_at_first>(depth - 1, signal), submit<crash_at_first>(depth - 1, signal)}));
  if (troupe::this_task::attempt() == 0)
    std::raise(signal);
  return 1;
}

bool outlive_a_stubborn_child(const tally& started, const tally& never) {
  {
    const auto child = submit<hold>(started, never);
    troupe::wait({child}, 1, 200ms);
    troupe::cancel(child);
  }
  std::this_thread::sleep_for(1500ms); // Long enough to be killed with the child.
  return true;
}

long slow_tree(int depth) {
  std::this_thread::sleep_for(2ms);
  if (depth == 0)
    return 1;
  return sum(troupe::get(std::vector{submit<slow_tree>(depth - 1), submit<slow_tree>(depth - 1)}));
}

} // namespace

BOOST_AUTO_TEST_SUITE(crashes_test)

BOOST_AUTO_TEST_CASE(only_the_task_that_keeps_crashing_loses_retries) {
  for (const int signal : {SIGSEGV, SIGKILL}) {
    const folder files;
    const runtime job(alone(1));
    const tally poison_runs{files / "poison"};
    std::vector<ref<int>> all;
    all.reserve(800);
    for (int i = 0; i < 800; ++i)
      all.push_back(submit<attempt_of>(poison_runs, i == 300, signal));
    BOOST_CHECK_THROW(all[300].get(), troupe::worker_crashed);
    all.erase(all.begin() + 300);
    BOOST_TEST(troupe::get(all) == std::vector<int>(799, 0));
    BOOST_TEST(poison_runs.count() == 4);
  }
}

BOOST_AUTO_TEST_CASE(parents_that_their_children_take_down_get_through_in_the_end) {
  const folder files;
  const runtime job(alone(1));
  for (const int signal : {SIGSEGV, SIGKILL})
    BOOST_TEST(submit<crash_at_first>(3, signal).get(patience) == 8);
  BOOST_TEST(contains(
      error_in<troupe::task_failed>(submit<[] { submit<[] { std::abort(); }>().get(); }>()),
      "SIGABRT"));
  BOOST_TEST(submit<outlive_a_stubborn_child>(tally{files / "started"}, tally{files / "never"})
                 .get(patience));
}

BOOST_AUTO_TEST_CASE(a_stopped_worker_is_replaced) {
  const runtime job(alone(1));
  constexpr auto stop_once = [] {
    return troupe::this_task::attempt() > 0 || std::raise(SIGSTOP) != 0;
  };
  BOOST_TEST(submit<stop_once>().get(patience));
}

BOOST_AUTO_TEST_CASE(nested_tasks_give_the_right_answer_while_workers_are_killed) {
  const cluster nodes;
  const runtime job(nodes.options());
  const std::vector result{submit<slow_tree>(11)};
  std::mt19937 random(1);
  int kills = 0;
  while (kills < 15 && troupe::wait(result, 1, 30ms).ready.empty()) {
    const auto workers = nodes.status(std::string(1, "abc"[random() % 3]))["workers"];
    if (!workers.empty())
      kills += ::kill(workers[random() % workers.size()], SIGKILL) == 0 ? 1 : 0;
  }
  BOOST_TEST(kills > 0);
  BOOST_TEST(result[0].get(patience) == 2048);
}

BOOST_AUTO_TEST_CASE(a_lost_node_costs_no_retry_and_gives_typed_errors_for_what_is_never_rerun) {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    const folder files;
    cluster nodes({"cpus = 1", "cpus = 2"});
    const runtime job(nodes.options());
    const auto object = submit<numbers>({.node = "b", .retries = 0}, 100'000);
    const auto small = submit<square>({.node = "b"}, 3);
    const auto keeper = troupe::spawn<counter>({.node = "b", .recover = troupe::recover::none});
    BOOST_TEST(keeper.call<&counter::node>().get() == "b");
    BOOST_TEST(submit<sum>({.node = "b"}, object).get() + small.get() == sum_to(100'000) + 9);
    const tally started{files / "started"};
    const auto rerun = submit<hold_on_first_attempt>({.node = "b", .retries = 1}, started);
    const auto once = submit<hold_on_first_attempt>({.node = "b", .retries = 0}, started);
    started.wait_for(2);

    nodes.node("b").signal(signal);
    BOOST_TEST(contains(error_in<troupe::object_lost>(submit<sum>({.node = "a"}, object)),
                        to_string(object.id())));
    BOOST_TEST(contains(error_in<troupe::actor_died>(keeper.call<&counter::value>()),
                        "was lost with node b"));
    BOOST_TEST(contains(error_in<troupe::worker_crashed>(once), "was lost with node b"));
    BOOST_TEST(
        contains(error_in<troupe::object_lost>(object), "task work::numbers lost its result"));
    BOOST_TEST(rerun.get(patience) == "a");
    BOOST_TEST(submit<square>(small).get() == 81);
    BOOST_TEST(troupe::nodes().size() == 1);
  }
}

BOOST_AUTO_TEST_CASE(a_node_that_comes_back_joins_the_running_job) {
  cluster nodes({"cpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const auto shared = troupe::put(numbers(100'000));
  nodes.kill("b");
  const auto needs_b = submit<sum>({.gpus = 1}, shared);
  nodes.start("b");
  BOOST_TEST(needs_b.get(patience) == sum_to(100'000));
  nodes.node("b").signal(SIGSTOP);
  BOOST_TEST(eventually([] { return troupe::nodes().size() == 1; }));
  nodes.node("b").signal(SIGCONT);
  BOOST_TEST(submit<sum>({.gpus = 1}, shared).get(patience) == sum_to(100'000));
}

BOOST_AUTO_TEST_CASE(a_driver_lets_go_of_a_node_that_never_closes_its_connections) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  BOOST_TEST(submit<sum>({.node = "b"}, troupe::put(numbers(100'000))).get() == sum_to(100'000));
  // The thread that would dial it again is the one that holds the last of them.
  const auto open_to_b = [&]() -> bool {
    const auto where = troupe::config::parse_address(nodes.address("b")).value();
    // A remote address, and then the state "established".
    return read_file("/proc/net/tcp")
               .find(fmt::format("{:08X}:{:04X} 01 ", ::inet_addr(where.host.c_str()),
                                 where.port)) != std::string::npos;
  };
  BOOST_TEST(open_to_b());
  nodes.node("b").signal(SIGSTOP);
  BOOST_TEST(eventually([&] { return !open_to_b(); }));
}

BOOST_AUTO_TEST_CASE(a_job_carries_on_without_the_head) {
  cluster nodes;
  const runtime job(nodes.options());
  nodes.kill("a");
  BOOST_TEST(submit<fib>(15).get(patience) == 610);
  nodes.start("a");
  BOOST_TEST(eventually(
      [&] { return troupe::nodes().size() == 3 && nodes.status("c")["joined"] == true; }));
}

BOOST_AUTO_TEST_CASE(work_that_fits_only_a_dead_node_fails_in_the_end) {
  cluster nodes({"cpus = 1", "cpus = 1\ngpus = 1"});
  nodes.kill("b");
  const runtime job(nodes.options());
  BOOST_TEST(contains(error_in<troupe::unschedulable>(submit<pid>({.gpus = 999})),
                      "the largest node (b) has 1"));
  BOOST_TEST(contains(error_in<troupe::unschedulable>(submit<pid>({.gpus = 1})),
                      "has been down for 30 s"));
}

BOOST_AUTO_TEST_CASE(connecting_to_a_stopped_node_fails_or_does_without_it) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  nodes.node("b").signal(SIGSTOP);
  {
    const runtime job(nodes.options());
    BOOST_TEST(submit<node>({.node = "b"}).get(patience) == "a");
  }
  nodes.node("a").signal(SIGSTOP);
  BOOST_TEST(
      contains(message_of<troupe::cluster_unreachable>([&] { const runtime job(nodes.options()); }),
               "no answer in 3 s"));
}

BOOST_AUTO_TEST_SUITE_END()
