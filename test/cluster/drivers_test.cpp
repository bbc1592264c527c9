// Whole programs, seen from outside: what they print, and what they leave behind.
#include "core/machine.hpp"
#include "work.hpp"

using namespace test;

namespace {

/// The pids that the `busy` driver's task and actor have printed, once there are that many.
std::vector<int> printed_pids(const process& driver, std::size_t count) {
  std::vector<int> pids;
  BOOST_REQUIRE(eventually([&] {
    pids.clear();
    std::istringstream words(driver.out());
    for (std::string word; words >> word;)
      if (word != "pids")
        pids.push_back(std::stoi(word));
    return pids.size() >= count;
  }));
  return pids;
}

void check_output(const variables& environment) {
  std::string expected;
  for (int i = 0; i < 50; ++i)
    expected += "task " + std::to_string(i) + "\ndriver " + std::to_string(i) + '\n';
  const auto printed = run({"test_driver", "print"}, environment);
  BOOST_TEST(printed.out == expected + "no newline");
  BOOST_TEST(printed.err == "to stderr\n");
  BOOST_TEST(run({"test_driver", "flood"}, environment).out.size() == 20'000'000);
}

} // namespace

BOOST_AUTO_TEST_SUITE(drivers_test)

BOOST_AUTO_TEST_CASE(what_a_task_prints_reaches_its_driver_before_its_result) {
  check_output({});
  const cluster nodes;
  check_output(nodes.environment());
}

BOOST_AUTO_TEST_CASE(what_a_task_prints_comes_before_the_lines_of_its_dependants) {
  std::string expected;
  for (int row = 0; row < 2000; ++row)
    for (int cell = 0; cell < 2 && row % 50 >= 48; ++cell)
      expected += std::to_string(row) + '\n';
  BOOST_TEST(run({"test_driver", "rows"}).out == expected);
}

BOOST_AUTO_TEST_CASE(the_log_has_unread_errors_and_tasks_lines_and_no_false_alarm) {
  const auto log = run({"test_driver", "report"}).err;
  BOOST_TEST(contains(log, "an error that nobody read: task <lambda> threw std::runtime_error on "
                           "node local: never read\\nforged line\n"));
  BOOST_TEST(contains(log, "[warning] test_driver: from a task {}\n"));
  BOOST_TEST(std::count(log.begin(), log.end(), '\n') == 2, log);
  cluster nodes({"cpus = 1"});
  run({"test_driver", "report"}, nodes.environment());
  BOOST_TEST(contains(nodes.node("a").err(), "from a task"));
}

BOOST_AUTO_TEST_CASE(a_runtime_may_end_on_another_thread) {
  std::optional<troupe::runtime> runtime(std::in_place, alone(1));
  std::thread([&] { runtime.reset(); }).join();
  BOOST_TEST(contains(message_of<troupe::error>([] { troupe::put(1); }), "no troupe::runtime"));
}

BOOST_AUTO_TEST_CASE(a_long_wait_says_what_it_is_waiting_for) {
  const process driver({"test_driver", "stuck"}, {{"TROUPE_CPUS", "1"}});
  BOOST_TEST(eventually([&] { return !driver.err().empty(); }));
  BOOST_TEST(contains(driver.err(), "for task second, which waits for task first, which needs 1 "
                                    "cpu and is queued on node local"));
}

BOOST_AUTO_TEST_CASE(a_killed_driver_leaves_no_descendant_and_opened_no_port) {
  process driver({"test_driver", "busy"});
  const auto pids = printed_pids(driver, 4);
  const auto tcp = read_file("/proc/net/tcp") + read_file("/proc/net/tcp6");
  for (const auto& each :
       std::filesystem::directory_iterator("/proc/" + std::to_string(driver.pid()) + "/fd"))
    if (const std::string target = read_symlink(each); target.starts_with("socket:["))
      BOOST_TEST(!contains(tcp, ' ' + target.substr(8, target.size() - 9) + ' '));
  driver.signal(SIGKILL);
  // Shared memory has no name, so it goes with the last of these.
  BOOST_TEST(all_end(pids));
}

BOOST_AUTO_TEST_CASE(a_killed_driver_leaves_nothing_on_its_cluster) {
  const cluster nodes;
  process driver({"test_driver", "busy"}, nodes.environment());
  const auto pids = printed_pids(driver, 4);
  BOOST_TEST(nodes.status()["jobs"][0]["name"] == "test_driver");
  BOOST_TEST(nodes.status()["actors"].size() == 1);
  driver.signal(SIGKILL);
  BOOST_TEST(all_end(pids));
  BOOST_TEST(eventually([&] { return nodes.status()["jobs"].empty(); }));
}

BOOST_AUTO_TEST_CASE(a_killed_worker_takes_its_forked_children_with_it) {
  const process driver({"test_driver", "busy"});
  const auto pids = printed_pids(driver, 4);
  ::kill(pids[0], SIGKILL);
  ::kill(pids[2], SIGKILL);
  BOOST_TEST(all_end(pids));
  BOOST_TEST(printed_pids(driver, 8).size() == 8); // The task and the call run again.
}

BOOST_AUTO_TEST_CASE(a_killed_node_takes_its_workers_and_their_children_with_it) {
  cluster nodes({"cpus = 1"});
  const process driver({"test_driver", "busy"}, nodes.environment());
  const auto pids = printed_pids(driver, 4);
  nodes.kill("a");
  BOOST_TEST(all_end(pids));
}

BOOST_AUTO_TEST_CASE(a_driver_runs_with_closed_streams_and_under_a_file_size_limit) {
  BOOST_TEST(
      run({"/bin/sh", "-c", "exec \"$0\" print <&- >&- 2>&-", PROGRAMS "/test_driver"}).status ==
      0);
  BOOST_TEST(contains(
      run({"/bin/sh", "-c", "ulimit -f 200000; exec \"$0\" 16", PROGRAMS "/ep"}).out, "accepted"));
}

BOOST_AUTO_TEST_CASE(a_bad_setting_is_named) {
  for (const char* name : {"TROUPE_CPUS", "TROUPE_GPUS", "TROUPE_STORE", "TROUPE_LOG"}) {
    const auto refused = run({"test_driver", "print"}, {{name, "-2x"}});
    BOOST_TEST(refused.status == 1);
    BOOST_TEST(contains(refused.err, std::string(name) + " is '-2x'"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
