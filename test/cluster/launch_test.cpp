#include "support/test_cluster.hpp"

using namespace test;

namespace {

using words = std::vector<std::string>;

const variables two_cpus{{"TROUPE_CPUS", "2"}};

words launching(words rest) {
  rest.insert(rest.begin(), {"troupe", "launch"});
  return rest;
}

words sorted_lines(const std::string& text) {
  words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line);
  std::sort(lines.begin(), lines.end());
  return lines;
}

std::string map_of(words rest, const variables& environment = {}) {
  rest.insert(rest.end(), {"--dry-run", "--json"});
  const auto done = run(launching(std::move(rest)), environment);
  std::string letters;
  const auto map =
      done.status == 0 ? nlohmann::json::parse(done.out)["ranks"] : nlohmann::json::array();
  for (const auto& each : map)
    letters += each["node"].get<std::string>();
  return done.status == 0 ? letters : done.err;
}

bool has_lines(const process& launcher, std::size_t count) {
  return eventually([&] { return sorted_lines(launcher.out()).size() >= count; });
}

std::vector<int> pids_in(const process& launcher) {
  std::vector<int> pids;
  for (const auto& line : sorted_lines(launcher.out()))
    pids.emplace_back(std::stoi(line.substr(line.find(' '))));
  return pids;
}

} // namespace

BOOST_AUTO_TEST_SUITE(launch_test)

BOOST_AUTO_TEST_CASE(each_rank_knows_its_place_and_its_output_is_tagged) {
  const cluster nodes;
  auto environment = nodes.environment();
  environment["GREETING"] = "hi there";
  const char* script = "echo $TROUPE_RANK/$TROUPE_SIZE $TROUPE_NODE "
                       "$TROUPE_LOCAL_RANK/$TROUPE_LOCAL_SIZE; printf %s \"$GREETING\" >&2";
  const auto done = run(launching({"-np", "3", "sh", "-c", script}), environment);
  BOOST_TEST(done.status == 0);
  BOOST_TEST(sorted_lines(done.out) == (words{"[0] 0/3 a 0/2", "[1] 1/3 a 1/2", "[2] 2/3 b 0/1"}));
  BOOST_TEST(sorted_lines(done.err) == (words{"[0] hi there", "[1] hi there", "[2] hi there"}));
  BOOST_TEST(map_of({"-n", "3"}, environment) == "cca");
  BOOST_TEST(map_of({"--map-by", "node"}, environment) == "cabcab");
  BOOST_TEST(map_of({"--host", "b:3,a"}, environment) == "bbba");
  BOOST_TEST(map_of({"--host", "^c,^a"}, environment) == "bb");
  BOOST_TEST(
      contains(map_of({"--host", "a,z"}, environment), "host z is not a node of the cluster"));
  BOOST_TEST(contains(run(launching({"-n", "7", "true"}), environment).err,
                      "the launch needs 7 slots, and finds 6"));
  BOOST_TEST(run(launching({"-n", "x", "true"})).status == 2);
}

BOOST_AUTO_TEST_CASE(no_rank_is_given_the_databases_password) {
  const cluster nodes({"cpus = 1"});
  auto environment = nodes.environment();
  environment["TROUPE_DATABASE"] = "postgresql://troupe:sesame@localhost/none";
  const auto seen = run(launching({"-n", "1", "env"}), environment).out;
  BOOST_TEST((contains(seen, "TROUPE_RANK=0") && !contains(seen, "sesame")), seen);
}

BOOST_AUTO_TEST_CASE(arguments_arrive_as_typed) {
  const words typed{"a b", "", "$HOME", "; true", "[x,y]", "--", "-n", "%%", "++", "{}", "'\"*"};
  auto command = launching({"-n", "1", "--", "printf", "<%s>"});
  command.insert(command.end(), typed.begin(), typed.end());
  std::string expected = "[0] ";
  for (const auto& each : typed)
    expected += '<' + each + '>';
  BOOST_TEST(run(command).out == expected + '\n');
}

BOOST_AUTO_TEST_CASE(heavy_output_arrives_whole_and_no_two_lines_mix) {
  const auto done = run(launching({"-n", "4", "--oversubscribe", "sh", "-c",
                                   "seq 100000; for i in 1 2 3; do printf %020000d\\\\n 7; done"}),
                        two_cpus);
  std::array<int, 4> lines{};
  std::istringstream stream(done.out);
  for (std::string line; std::getline(stream, line);) {
    const int number = ++lines.at(line.at(1) - '0');
    BOOST_REQUIRE(line.substr(4) ==
                  (number <= 100'000 ? std::to_string(number) : std::string(19'999, '0') + '7'));
  }
  BOOST_TEST((lines == std::array{100'003, 100'003, 100'003, 100'003}));
}

BOOST_AUTO_TEST_CASE(the_status_is_that_of_the_first_to_fail_and_the_others_are_ended) {
  const auto failing = [](const char* how) {
    return run(
        launching({"sh", "-c", std::string("[ $TROUPE_RANK = 0 ] && exec sleep 600; ") + how}),
        two_cpus);
  };
  const auto exited = failing("exit 3");
  BOOST_TEST(exited.status == 3);
  BOOST_TEST(exited.err == "troupe: rank 1 on node local exited with status 3\n");
  BOOST_TEST(failing("kill -KILL $$").status == 128 + SIGKILL);
  const auto missing = run(launching({"no-such-program"}));
  BOOST_TEST(missing.status == 127);
  BOOST_TEST(contains(missing.err, "no-such-program: No such file"));
  BOOST_TEST(run(launching({"/dev/null"})).status == 126);
}

BOOST_AUTO_TEST_CASE(a_launch_ends_when_its_output_cannot_be_written) {
  const auto shell = [](const std::string& rest) {
    return run({"/bin/bash", "-o", "pipefail", "-c", PROGRAMS "/troupe launch " + rest}, two_cpus);
  };
  BOOST_TEST(shell("yes | head -1").status == 128 + SIGPIPE);
  for (const char* rest : {"echo a >/dev/full", "--dry-run >/dev/full"}) {
    const auto done = shell(rest);
    BOOST_TEST(done.status == 1);
    BOOST_TEST(contains(done.err, "cannot write the output: No space left"));
  }
}

BOOST_AUTO_TEST_CASE(a_stopped_rank_is_woken_to_end) {
  process launcher(
      launching({"-n", "1", "sh", "-c", "trap 'exit 5' TERM; echo $$; kill -STOP $$"}));
  BOOST_REQUIRE(has_lines(launcher, 1));
  const auto state = "/proc/" + std::to_string(pids_in(launcher).at(0)) + "/stat";
  BOOST_REQUIRE(eventually([&] { return contains(read_file(state), ") T "); }));
  launcher.signal(SIGTERM);
  BOOST_TEST(launcher.wait().status == 5);
}

BOOST_AUTO_TEST_CASE(signals_reach_every_rank) {
  process launcher(launching({"sh", "-c",
                              "trap 'echo usr1' USR1; trap 'echo term; exit 5' TERM; echo up; "
                              "while :; do sleep 0.05; done 2>/dev/null"}),
                   two_cpus);
  BOOST_REQUIRE(has_lines(launcher, 2));
  launcher.signal(SIGUSR1);
  BOOST_REQUIRE(has_lines(launcher, 4));
  launcher.signal(SIGTERM);
  const auto done = launcher.wait();
  BOOST_TEST(done.status == 5);
  BOOST_TEST(sorted_lines(done.out) ==
             (words{"[0] term", "[0] up", "[0] usr1", "[1] term", "[1] up", "[1] usr1"}));
}

BOOST_AUTO_TEST_CASE(nothing_outlives_the_launcher_however_it_ends) {
  const cluster nodes;
  for (const auto& environment : {two_cpus, nodes.environment()}) {
    for (const int signal : {0, SIGINT, SIGKILL}) {
      process launcher(launching({"-n", "2", "--wait", "sh", "-c",
                                  std::string("trap '' INT TERM; sleep 600 & echo $!") +
                                      (signal != 0 ? "; wait" : "")}),
                       environment);
      BOOST_REQUIRE(has_lines(launcher, 2));
      // A second SIGINT kills those that ignore the first.
      BOOST_TEST(eventually([&] { return launcher.signal(signal), !is_alive(launcher.pid()); }));
      BOOST_TEST(all_end(pids_in(launcher)));
    }
  }
}

BOOST_AUTO_TEST_CASE(all_ranks_restart_after_a_failure_or_a_lost_node) {
  const auto flaky = [](const char* restarts) {
    return run(
        launching({"--restarts", restarts, "sh", "-c", "exit $((TROUPE_GENERATION < 2 ? 9 : 0))"}),
        two_cpus);
  };
  BOOST_TEST(flaky("1").status == 9);
  BOOST_TEST(flaky("2").status == 0);
  cluster nodes({"cpus = 1", "cpus = 1", "cpus = 1"});
  process launcher(launching({"-n", "2", "--restarts", "1", "sh", "-c",
                              "echo $TROUPE_NODE; [ $TROUPE_GENERATION = 1 ] || exec sleep 600"}),
                   nodes.environment());
  BOOST_REQUIRE(has_lines(launcher, 2));
  nodes.kill("b");
  const auto done = launcher.wait();
  BOOST_TEST(done.status == 0);
  BOOST_TEST(sorted_lines(done.out) == (words{"[0] a", "[0] c", "[1] a", "[1] b"}));
  BOOST_TEST(contains(done.err, "rank 1 was lost with node b; restart 1 of 1"));
}

BOOST_AUTO_TEST_CASE(a_hostfile_is_mapped_without_a_cluster_and_makes_one) {
  const folder files;
  std::ofstream(files / "hosts")
      << "a slots=1\r\nme@b\tslots=3 max_slots=4 # big\r\n\r\nc slots=2\r\n";
  BOOST_TEST(map_of({"--hostfile", files / "hosts", "-n", "10", "--oversubscribe"}) ==
             "aaabbbbccc");
  BOOST_TEST(
      contains(run(launching({"--hostfile", files / "hosts", "true"})).err, "there is no cluster"));
  const words config{"--config", files / "cluster.toml"};
  BOOST_TEST(run({"troupe", "init", "--hostfile", files / "hosts", config[0], config[1]}).status ==
             0);
  const auto b = nlohmann::json::parse(
      run({"troupe", "check", "--json", config[0], config[1]}).out)["nodes"][1];
  BOOST_TEST(
      (b["address"] == "b:7101" && b["cpus"] == 3 && b["max_slots"] == 4 && b["ssh"] == "me@b"));
  BOOST_TEST(contains(run({"troupe", "init", "--host", "z", config[0], config[1]}).err,
                      "another cluster"));

  const auto address = unused_address();
  const auto host = address.substr(0, address.find(':'));
  const variables own{{"TROUPE_CLUSTER", files / "own.toml"}};
  const auto up =
      run({"troupe", "up", "--host", host + ":3", "--port", address.substr(host.size() + 1)}, own);
  BOOST_TEST(up.status == 0, up.err);
  BOOST_TEST(sorted_lines(run(launching({"printenv", "TROUPE_NODE"}), own).out).size() == 3U);
  BOOST_TEST(run({"troupe", "down"}, own).status == 0);
}

BOOST_AUTO_TEST_SUITE_END()
