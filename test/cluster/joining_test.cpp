// Nodes and drivers that know only the head's address and the secret.
#include <sys/socket.h>

#include "cluster/work.hpp"
#include "config/secret.hpp"
#include "net/tcp.hpp"
#include "protocol/batch.hpp"

using namespace test;
namespace net = troupe::net;

namespace {

struct open_cluster : cluster_files {
  folder own;

  open_cluster() : cluster_files({"cpus = 0"}) { troupe({"init"}); }

  variables by_address(const std::string& state = "one") const {
    return {{"TROUPE_HEAD", address("a")},
            {"TROUPE_SECRET", read_file(secret())},
            {"TROUPE_STATE_DIR", own / state}};
  }
};

std::string free_port() {
  return std::to_string(net::local_address(net::listen_on({"", 0}).get()).port);
}

bool has_ipv6() { return net::is_local({"::1", 0}); }

} // namespace

BOOST_AUTO_TEST_SUITE(joining_test)

BOOST_AUTO_TEST_CASE(nodes_join_by_flags_or_environment_before_or_after_the_head) {
  const open_cluster nodes;
  auto settings = nodes.by_address();
  settings.insert(
      {{"TROUPE_NAME", "early"}, {"TROUPE_CPUS", "1"}, {"TROUPE_RESOURCES", "ssd=2, tape=1"}});
  const process early({"troupe", "node"}, settings);
  BOOST_REQUIRE(eventually([&] { return contains(early.err(), "waiting to join"); }));
  const process head({"troupe", "node", "--name", "a"}, nodes.environment());
  const process late({"troupe", "node", "--head", nodes.address("a"), "--secret-file",
                      nodes.secret(), "--name", "late", "--cpus", "1", "--gpus", "1", "--store",
                      "1 MiB", "--state-dir", nodes.own / "my state"});
  BOOST_REQUIRE(eventually([&] {
    return nodes.status("early").value("joined", false) &&
           nodes.status("late").value("joined", false);
  }));
  BOOST_TEST(contains(run({"troupe", "status"}, nodes.by_address()).out, "2/2 ssd, 1/1 tape"));
  BOOST_TEST(run({"troupe", "ping", nodes.status("late")["address"]}, nodes.by_address()).out ==
             "node late is up\n");
  BOOST_TEST(run({"tally", "4"}, nodes.by_address()).out == "4\n");

  const troupe::runtime job(nodes.options());
  const auto made =
      troupe::submit<work::numbers>(troupe::task_options{.resources = {{"ssd", 1}}}, 100'000);
  BOOST_TEST(troupe::submit<work::sum>(troupe::task_options{.gpus = 1}, made).get(patience) ==
             work::sum_to(100'000));

  const process twin({"troupe", "node", "--name", "late"}, nodes.by_address("two"));
  BOOST_TEST(eventually([&] { return contains(twin.err(), "a node named late is at"); }));
  BOOST_TEST(run({"troupe", "drain", "late"}, nodes.by_address()).status == 0);
  BOOST_TEST(eventually(
      [&] { return nodes.status("late").value("pid", nlohmann::json()) == twin.pid(); }));
}

BOOST_AUTO_TEST_CASE(a_wrong_head_is_named_and_a_node_may_stand_in_for_one_of_the_config) {
  cluster nodes;
  const folder own;
  nodes.kill("c");
  BOOST_REQUIRE(eventually([&] { return contains(nodes.node("a").err(), "node c is lost"); }));
  const auto join = [&](const char* name, const char* head) {
    return process({"troupe", "node", "--name", name, "--head", nodes.address(head),
                    "--secret-file", nodes.secret(), "--state-dir", own / name});
  };
  const auto astray = join("w", "b");
  const auto stand_in = join("c", "a");
  BOOST_TEST(eventually([&] { return contains(astray.err(), "but not as the head"); }));
  BOOST_TEST(eventually([&] { return nodes.status("c")["pid"] == stand_in.pid(); }));
}

BOOST_AUTO_TEST_CASE(work_waits_for_the_first_node_with_a_cpu) {
  const open_cluster nodes;
  const process head({"troupe", "node", "--name", "a"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return nodes.status("a").value("joined", false); }));
  const troupe::runtime job(nodes.options());
  const auto waiting = troupe::submit<work::node>();
  const process worker({"troupe", "node", "--name", "w"}, nodes.by_address());
  BOOST_TEST(waiting.get(patience) == "w");
}

BOOST_AUTO_TEST_CASE(host_names_and_ipv6_serve_as_addresses,
                     *boost::unit_test::precondition([](auto) { return has_ipv6(); })) {
  const folder files;
  const auto config = files / "集群 one.toml";
  const auto head = "[::1]:" + free_port();
  std::ofstream(config) << "[[node]]\nname = 'a'\naddress = '" << head
                        << "'\n[[node]]\nname = 'b'\naddress = 'localhost:" << free_port() << "'\n";
  const variables settings{{"TROUPE_CLUSTER", config}};
  run({"troupe", "init"}, settings);
  const process b({"troupe", "node", "--name", "b"}, settings);
  const process a({"troupe", "node", "--name", "a"}, settings);
  const process c({"troupe", "node", "--name", "c", "--head", head, "--secret-file",
                   files / "state/secret", "--state-dir", files / "c"});
  BOOST_REQUIRE(
      eventually([&] { return contains(b.err(), "joined") && contains(c.err(), "joined"); }));
  const troupe::runtime job({.cluster = config});
  for (const auto& [from, to] : {std::pair("a", "b"), {"b", "c"}, {"c", "a"}}) {
    const auto made = troupe::submit<work::numbers>(troupe::task_options{.node = from}, 100'000);
    BOOST_TEST(troupe::submit<work::sum>(troupe::task_options{.node = to}, made).get(patience) ==
               work::sum_to(100'000));
  }
  BOOST_TEST(troupe::nodes().back().address.starts_with("[::1]:"));
}

BOOST_AUTO_TEST_CASE(another_release_is_refused_by_name_at_both_ends) {
  const open_cluster nodes;
  const net::dialler keys(troupe::config::parse_secret(read_file(nodes.secret()), "secret"));
  const auto where = troupe::config::parse_address(nodes.address("a")).value();
  const net::greeting future{troupe::protocol::version + 1, net::purpose::node_link, "9.9.9"};
  {
    const auto socket = net::listen_on(where);
    const process node({"troupe", "node", "--name", "w"}, nodes.by_address());
    int accepted = -1;
    BOOST_REQUIRE(eventually(
        [&] { return (accepted = ::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0; }));
    net::stream caller(troupe::descriptor(accepted), keys.stop());
    caller.start_tls(keys.keys(), false);
    BOOST_TEST(caller.receive<net::greeting>().release == net::release());
    caller.send(future);
    BOOST_TEST(eventually([&] { return contains(node.err(), "it is Troupe 9.9.9"); }));
  }
  const process head({"troupe", "node", "--name", "a"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return nodes.status("a").value("joined", false); }));
  net::stream newer(net::connect_to(where, *keys.stop()), keys.stop());
  newer.start_tls(keys.keys(), true);
  newer.send(future);
  BOOST_TEST(newer.receive<net::greeting>().version == troupe::protocol::version);
  BOOST_TEST(
      eventually([&] { return contains(head.err(), "refused a connection: it is Troupe 9.9.9"); }));
  BOOST_TEST(nodes.status()["nodes"].size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_bad_flag_or_variable_is_named) {
  const open_cluster nodes;
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
      {{"--cpus", "-1"}, "--cpus is '-1'"},          {{"--store", "lots"}, "a size such as"},
      {{"--resources", "ssd"}, "such as ssd=1"},     {{"--name", "../x"}, "may hold only letters"},
      {{"--listen", "a b"}, "must be host:port"},    {{"--drain-on-stop", "3"}, "a time such as"},
      {{"--head", "nowhere"}, "--head is 'nowhere'"}};
  for (auto [words, cause] : mistakes) {
    words.insert(words.begin(), {"troupe", "node"});
    BOOST_TEST(contains(run(words, nodes.by_address()).err, cause));
  }
  BOOST_TEST(contains(run({"ep", "S"}, {{"TROUPE_HEAD", nodes.address("a")}}).err,
                      "set TROUPE_SECRET_FILE"));
  BOOST_TEST(contains(nodes.troupe({"node", "--name", "a", "--cpus", "1"}).err, "give --head"));
}

BOOST_AUTO_TEST_SUITE_END()
