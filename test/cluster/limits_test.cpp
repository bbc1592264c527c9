// Each limit, and each way to outrun a consumer, under a cap on memory and a deadline.
#include <fmt/core.h>

#include "support/memory_cap.hpp"
#include "support/test_cluster.hpp"

using namespace test;

namespace {

finished end_of(process& program) {
  BOOST_REQUIRE_MESSAGE(eventually([&] { return !is_alive(program.pid()); }),
                        "it is still running: " << program.out() << program.err());
  return program.wait();
}

/// Runs one of overload.cpp's drivers, with its workers.
finished overload(const std::string& name, std::uint64_t mebibytes, std::uint64_t kills = 0) {
  const memory_cap cap(mebibytes);
  const folder files;
  process driver(cap.around({"test_overload", name, files / "tally"}));
  auto done = end_of(driver);
  BOOST_TEST(done.status == 0, done.err);
  BOOST_TEST(cap.kills() == kills);
  return done;
}

std::vector<std::string> lines_of(const finished& done) {
  std::vector<std::string> all;
  std::istringstream text(done.out);
  for (std::string line; std::getline(text, line);)
    all.push_back(line);
  return all;
}

void wait_until_still(const tally& progress) {
  BOOST_REQUIRE(eventually([&] {
    const auto before = progress.count();
    std::this_thread::sleep_for(300ms);
    return progress.count() == before;
  }));
}

} // namespace

BOOST_AUTO_TEST_SUITE(limits_test)

BOOST_AUTO_TEST_CASE(names_have_256_bytes) {
  const auto lines = lines_of(overload("names", 100));
  BOOST_REQUIRE_EQUAL(lines.size(), 12U);
  for (std::size_t i = 0; i < lines.size(); ++i)
    BOOST_TEST(contains(lines[i], i < 4 ? "accepted" : "over the limit of 256"));
}

BOOST_AUTO_TEST_CASE(a_config_has_a_mebibyte) {
  const memory_cap cap(100);
  const folder files;
  const auto check = [&](const std::string& text) {
    std::ofstream(files / "cluster.toml") << text;
    process program(cap.around({"troupe", "check", "--config", files / "cluster.toml"}));
    return end_of(program);
  };
  std::string nodes;
  for (int i = 1; nodes.size() < 1'040'000; ++i)
    nodes += fmt::format("[[node]]\nname = \"n{0}\"\naddress = \"h:{0}\"\n", i);
  nodes.resize(1 << 20, '\n');
  BOOST_TEST(check(nodes).status == 0);
  BOOST_TEST(contains(check(nodes + '\n').err, "over the limit of 1 MiB"));
  BOOST_TEST(check("node = " + std::string(1'000'000, '[')).status == 1);
  BOOST_TEST(cap.kills() == 0U);
}

BOOST_AUTO_TEST_CASE(a_keys_value_has_16_mebibytes) {
  const auto lines = lines_of(overload("values", 400));
  BOOST_TEST(lines.at(0) == "accepted");
  BOOST_TEST(contains(lines.at(1), "over the limit of 16 MiB"));
  BOOST_TEST(lines.at(2) == "16777216");
}

BOOST_AUTO_TEST_CASE(what_is_larger_than_a_message_travels_in_parts) {
  const auto lines = lines_of(overload("messages", 1500));
  BOOST_TEST(lines.at(0) == "68157440");
  BOOST_TEST(lines.at(1) == "4000000");
  BOOST_TEST(contains(lines.at(2), "over the limit of 2000000"));
}

BOOST_AUTO_TEST_CASE(tasks_nest_10000_deep) {
  const auto lines = lines_of(overload("nesting", 200));
  BOOST_TEST(lines.at(0) == "accepted");
  BOOST_TEST(contains(lines.at(1), "limit of 10000"));
}

BOOST_AUTO_TEST_CASE(a_node_has_20000_blocked_tasks) {
  const auto lines = lines_of(overload("blocked", 2000));
  BOOST_TEST(contains(lines.at(0), "limit of 20000 blocked tasks"));
  BOOST_TEST(lines.at(1) == "20000 or more finished");
}

BOOST_AUTO_TEST_CASE(a_slow_actor_holds_back_its_callers_and_theirs) {
  BOOST_TEST(overload("slow_actor", 1000).out == "25000\n");
  BOOST_TEST(overload("slow_actor_behind_another", 1000).out == "25000\n");
}

BOOST_AUTO_TEST_CASE(a_stopped_driver_or_node_holds_back_a_task_that_talks_to_it) {
  const memory_cap cap(400);
  const cluster_files files({"cpus = 1"});
  BOOST_REQUIRE_EQUAL(files.troupe({"init"}).status, 0);
  process node(cap.around({"troupe", "node", "--name", "a"}), files.environment());
  for (const bool stop_node : {false, true}) {
    const folder tallies;
    const tally progress{tallies / "progress"};
    process driver({"test_overload", "chatty_task", progress.path}, files.environment());
    BOOST_REQUIRE(eventually([&] { return progress.count() > 0; }));
    auto& victim = stop_node ? node : driver;
    victim.signal(SIGSTOP);
    wait_until_still(progress);
    victim.signal(SIGCONT);
    // A node that was still for 3 s has been given up.
    BOOST_TEST(contains(end_of(driver).out, stop_node ? "attempt" : "attempt 0"));
    BOOST_TEST(cap.kills() == 0U);
  }
}

BOOST_AUTO_TEST_CASE(a_worker_that_is_killed_for_memory_is_reported_as_that_and_no_other_is) {
  const auto done = overload("hog", 300, 2);
  const auto lines = lines_of(done);
  BOOST_TEST(lines.at(0) == "task devour was killed for lack of memory on node local, and has no "
                            "retries left (retries = 1)");
  BOOST_TEST(contains(lines.at(1), "was killed by SIGKILL"));
  BOOST_TEST(lines.at(2) == "accepted");
}

BOOST_AUTO_TEST_CASE(a_node_that_is_short_of_memory_runs_one_task_at_a_time) {
  const auto done = overload("pressure", 1024);
  BOOST_TEST(done.out == "while short: 0\nafterwards: 1\n");
  BOOST_TEST(contains(done.err, "node local is short of memory"));
}

BOOST_AUTO_TEST_SUITE_END()
