// Drivers that run on the cluster.
#include "cluster/resumed.hpp"

using namespace test;

namespace {

struct with_nodes : resumed_program {
  cluster nodes{{"cpus = 1", "cpus = 1", "cpus = 1"}};

  nlohmann::json listed() const { return job_named("night", nodes.environment()); }
  int driver() const { return std::stoi(read_file(files / "pid")); }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(submit_test, with_nodes)

BOOST_AUTO_TEST_CASE(it_resumes_on_another_node_and_wait_gives_its_status) {
  submit_to(nodes);
  process follower({"troupe", "logs", "--follow", "night"}, nodes.environment());
  process waiter({"troupe", "wait", "night"}, nodes.environment());
  const std::string first = listed()["node"];
  const int pid = driver();
  nodes.kill(first);
  BOOST_TEST(all_end({pid}));
  await_arrivals(2);
  BOOST_TEST(listed()["node"] != first);
  for (int status = 0; status < 3; ++status)
    tally{files / "status"}.add();
  gate.add();
  BOOST_TEST(waiter.wait().status == 3);
  BOOST_TEST(runs.count() == 2U);
  const auto followed = follower.wait().out;
  for (const char* part : {"first ", "waits", "restart 1 of 10", "second ", "with status 3"})
    BOOST_TEST(contains(followed, part));
  BOOST_TEST(nodes.troupe({"logs", "night"}).out == followed);
}

BOOST_AUTO_TEST_CASE(it_outlives_the_head_and_a_restart_of_everything) {
  submit_to(nodes);
  const int pid = driver();
  nodes.kill("a");
  nodes.start("a");
  BOOST_TEST(listed()["state"] == "running");
  BOOST_TEST(is_alive(pid));
  for (const char* name : {"a", "b", "c"})
    nodes.kill(name);
  std::filesystem::remove_all(nodes.state("nodes"));
  for (const char* name : {"a", "b", "c"})
    nodes.start(name);
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(runs.count() == 2U);
  BOOST_TEST(listed()["record_bytes"] == 0);
}

BOOST_AUTO_TEST_CASE(a_driver_that_starts_with_no_head_waits_for_one) {
  tally{files / "starts late"}.add();
  submit_to(nodes, "0");
  nodes.kill("a");
  tally{files / "start"}.add();
  BOOST_TEST(eventually([&] { return contains(read_file(files / "said"), "job night waits"); }));
  nodes.start("a");
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(its_restarts_run_out_and_its_record_stays) {
  submit_to(nodes, "1");
  ::kill(driver(), SIGKILL);
  await_arrivals(2);
  ::kill(driver(), SIGKILL);
  const auto over = nodes.troupe({"wait", "night"});
  BOOST_TEST(over.status == 1);
  BOOST_TEST(contains(over.err, "has no restarts left (--restarts 1)"));
  submit_to(nodes);
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(a_drain_moves_it_and_uses_no_restart) {
  submit_to(nodes, "0");
  BOOST_TEST(nodes.troupe({"drain", listed()["node"]}).status == 0);
  await_arrivals(2);
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(listed()["restarts"] == 0);
}

BOOST_AUTO_TEST_CASE(stop_ends_it_and_until_then_its_name_is_taken) {
  submit_to(nodes);
  auto own = nodes.environment();
  own["TROUPE_RESUME"] = "night";
  const std::string other = PROGRAMS "/hello";
  for (const auto& refused :
       {run(command("gated"), own), nodes.troupe({"submit", "--name", "night", "--", other})})
    BOOST_TEST(contains(refused.err, "job night is running already"));
  BOOST_TEST(nodes.troupe({"stop", "night"}).out == "stopped job night\n");
  BOOST_TEST(all_end({driver()}));
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 128 + SIGTERM);
  BOOST_TEST(listed()["state"] == "resumable");
  BOOST_TEST(nodes.troupe({"discard", "night"}).status == 0);
  BOOST_TEST(contains(nodes.troupe({"wait", "night"}).err, "no job named"));
}

BOOST_AUTO_TEST_CASE(it_takes_its_libraries_and_can_be_waited_for) {
  for (const char* name : {"test_with_library", "libtest_private_library.so"})
    std::filesystem::copy(std::string(PROGRAMS "/") + name, files.path());
  const auto direct = run({files / "test_with_library"});
  const auto name = nodes.troupe({"submit", "--", files / "test_with_library"}).out;
  std::filesystem::remove(files / "libtest_private_library.so");
  BOOST_TEST(nodes.troupe({"wait", name.substr(0, name.size() - 1)}).status == 0);
  const auto waited = nodes.troupe({"submit", "--wait", "--", PROGRAMS "/test_with_library"});
  BOOST_TEST((waited.status == 0 && waited.out == direct.out), waited.out << waited.err);
  BOOST_TEST(contains(nodes.troupe({"submit", "--", "/bin/true"}).err, "Troupe"));
}

BOOST_AUTO_TEST_SUITE_END()
