// The `troupe` program, and the errors that users meet first.
#include "net/tcp.hpp"
#include "support/test_cluster.hpp"

using namespace test;
namespace fs = std::filesystem;

namespace {

/// Nodes that `up` starts are not the test's children, so they must be brought down.
struct managed : cluster_files {
  managed()
      : cluster_files(
            {"cpus = 1", "cpus = 2\ngpus = 1\nstore = \"1MiB\"\nresources = { ssd = 3 }"}) {}
  ~managed() { troupe({"down"}); }
};

void check_refusal(const finished& ended, const std::string& cause) {
  BOOST_TEST(ended.status != 0);
  BOOST_TEST(contains(ended.err, cause));
  BOOST_TEST(std::count(ended.err.begin(), ended.err.end(), '\n') == 1, ended.err);
}

} // namespace

BOOST_AUTO_TEST_SUITE(program_test)

BOOST_AUTO_TEST_CASE(init_writes_a_config_and_a_private_secret_and_overwrites_neither) {
  const folder files;
  const std::vector<std::string> init{"troupe", "init", "--config", files / "new/cluster.toml"};
  BOOST_TEST(run(init).status == 0);
  const auto secret = read_file(files / "new/state/secret");
  BOOST_TEST((fs::status(files / "new/state/secret").permissions() ==
              (fs::perms::owner_read | fs::perms::owner_write)));
  std::ofstream(files / "new/cluster.toml", std::ios::app) << "# mine\n";
  BOOST_TEST(run(init).status == 0);
  BOOST_TEST(read_file(files / "new/state/secret") == secret);
  BOOST_TEST(contains(read_file(files / "new/cluster.toml"), "# mine"));
}

BOOST_AUTO_TEST_CASE(check_accepts_the_ready_files_and_prints_a_config_resolved) {
  for (const auto& file : fs::directory_iterator(SOURCES "/config"))
    if (file.path().extension() == ".toml")
      BOOST_TEST(run({"troupe", "check"}, {{"TROUPE_CLUSTER", file.path()}}).status == 0);
  const managed nodes;
  const auto resolved = nlohmann::json::parse(nodes.troupe({"check", "--json"}).out);
  BOOST_TEST(resolved["cluster"]["state_dir"] == fs::path(nodes.secret()).parent_path().string());
  BOOST_TEST(resolved["nodes"][1]["store"] == 1 << 20);
  BOOST_TEST(resolved["nodes"][1]["listen"] == nodes.address("b"));
}

BOOST_AUTO_TEST_CASE(every_verb_has_help_with_an_example) {
  const auto help = run({"troupe", "--help"}).out;
  std::istringstream lines(help.substr(help.find("Subcommands:\n") + 13));
  int verbs = 0;
  for (std::string line; std::getline(lines, line) && !line.empty(); ++verbs) {
    const auto verb = line.substr(2, line.find(' ', 2) - 2);
    const auto own = run({"troupe", verb, "--help"}).out;
    BOOST_TEST(contains(own.substr(own.find("\nExample: ")), "troupe " + verb));
  }
  BOOST_TEST(verbs == 27);
  BOOST_TEST(contains(run({"troupe", "explian"}).err, "did you mean 'explain'?"));
}

BOOST_AUTO_TEST_CASE(up_starts_only_what_is_missing_and_down_stops_everything) {
  const managed nodes;
  BOOST_TEST(contains(nodes.troupe({"up"}).out, "2 started"));
  const int a = nodes.status("a")["pid"];
  const int b = nodes.status("b")["pid"];
  BOOST_TEST(nodes.status("b")["resources"]["ssd"] == 3);
  BOOST_TEST(contains(nodes.troupe({"status"}).out, "2/2 cpus, 1/1 gpus, 3/3 ssd"));
  check_refusal(nodes.troupe({"node", "--name", "a"}), "already running");

  ::kill(b, SIGKILL);
  BOOST_TEST(eventually([&] { return nodes.status("b")["state"] == "dead" && !is_alive(b); }));
  BOOST_TEST(contains(nodes.troupe({"up"}).out, "1 started"));
  BOOST_TEST(nodes.status("a")["pid"] == a);
  BOOST_TEST(nodes.status("b")["state"] == "alive");

  ::kill(a, SIGSTOP);
  BOOST_TEST(contains(nodes.troupe({"down"}).out, "2 stopped"));
  BOOST_TEST(eventually([&] { return !is_alive(a); }));
  BOOST_TEST(nodes.troupe({"down"}).status == 0);
}

BOOST_AUTO_TEST_CASE(down_stops_a_node_that_the_config_has_since_renamed) {
  const managed nodes;
  nodes.troupe({"up"});
  const int b = nodes.status("b")["pid"];
  auto text = read_file(nodes.config());
  std::ofstream(nodes.config()) << text.replace(text.find("\"b\""), 3, "\"z\"");
  BOOST_TEST(contains(nodes.troupe({"down"}).out, "2 stopped"));
  BOOST_TEST(eventually([&] { return !is_alive(b); }));
}

BOOST_AUTO_TEST_CASE(up_notes_a_changed_node_and_down_stops_one_that_the_config_has_dropped) {
  const managed nodes;
  nodes.troupe({"up"});
  auto text = read_file(nodes.config());
  text.replace(text.find("cpus = 1"), 8, "cpus = 3");
  std::ofstream(nodes.config()) << text.substr(0, text.rfind("[[node]]"));
  BOOST_TEST(contains(nodes.troupe({"up"}).err, "node a has 1 cpu, and its config says 3 cpus"));
  BOOST_TEST(contains(nodes.troupe({"down"}).out, "2 stopped"));
}

BOOST_AUTO_TEST_CASE(another_config_with_the_same_state_directory_stops_nothing) {
  const managed nodes;
  nodes.troupe({"up"});
  const auto other = nodes.config() + ".other";
  std::ofstream(other) << "[[node]]\nname = 'a'\naddress = '" << unused_address() << "'\n";
  check_refusal(run({"troupe", "up", "--config", other}), "needs a state_dir of its own");
  BOOST_TEST(contains(run({"troupe", "down", "--config", other}).out, "0 stopped"));
  check_refusal(run({"troupe", "down", "--head", nodes.address("a")}, nodes.environment()),
                "--head");
  check_refusal(run({"troupe", "--head", nodes.address("a"), "down"}, nodes.environment()),
                "takes no --head");
  BOOST_TEST(nodes.status("a")["state"] == "alive");
  BOOST_TEST(nodes.status("b")["state"] == "alive");
}

BOOST_AUTO_TEST_CASE(a_bad_config_or_command_gives_one_line) {
  const cluster_files typo({"cpu = 2"});
  for (const char* verb : {"check", "up", "down", "status", "init"})
    check_refusal(typo.troupe({verb}), "cluster.toml:7: unknown key 'cpu'");
  check_refusal(run({"ep", "S"}, typo.environment()), "unknown key 'cpu'");
  check_refusal(run({"troupe", "check", "--config", "/no/such.toml"}), "No such file");
  check_refusal(run({"troupe", "check", "--config", "/dev/zero"}), "limit of 1 MiB");
  check_refusal(run({"troupe", "start"}), "unknown verb 'start'");
  check_refusal(run({"troupe", "drain"}), "see `troupe drain --help`");
  BOOST_TEST(contains(run({"troupe", "help", "drain"}).out, "--cancel"));
  check_refusal(managed().troupe({"node", "--name", "z"}), "no node 'z'");
}

BOOST_AUTO_TEST_CASE(a_port_in_use_gives_one_line_and_leaves_nothing_running) {
  const managed nodes;
  const auto taken =
      troupe::net::listen_on(troupe::config::parse_address(nodes.address("b")).value());
  check_refusal(nodes.troupe({"up"}), nodes.address("b") + ": Address already in use");
  check_refusal(nodes.troupe({"node", "--name", "b"}), "Address already in use");
  BOOST_TEST(contains(nodes.troupe({"down"}).out, "0 stopped"));
}

BOOST_AUTO_TEST_CASE(an_unreachable_cluster_gives_one_line) {
  const managed nodes;
  check_refusal(run({"ep", "S"}, nodes.environment()), "has no secret");
  nodes.troupe({"init"});
  check_refusal(nodes.troupe({"status"}), "Connection refused");
  check_refusal(run({"ep", "S"}, nodes.environment()),
                nodes.address("a") + "): Connection refused");
}

BOOST_AUTO_TEST_CASE(a_wrong_secret_gives_one_line_and_disturbs_nobody) {
  const cluster nodes({"cpus = 1"});
  const troupe::runtime member(nodes.options());
  std::ofstream(nodes.secret()) << "not the secret that the nodes have\n";
  check_refusal(nodes.troupe({"status"}), "refused our secret");
  check_refusal(run({"ep", "S"}, nodes.environment()), "refused our secret");
  BOOST_TEST(troupe::submit<troupe::this_task::node>().get(patience) == "a");
}

BOOST_AUTO_TEST_CASE(down_fails_if_it_has_to_leave_a_node_running) {
  const cluster nodes({"cpus = 1"});
  fs::remove_all(nodes.state(""));
  check_refusal(nodes.troupe({"down"}), "has another secret, and is left running");
}

BOOST_AUTO_TEST_SUITE_END()
