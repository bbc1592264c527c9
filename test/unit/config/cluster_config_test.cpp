#include "config/cluster.hpp"

#include <troupe/errors.hpp>

#include "config/secret.hpp"
#include "support/checks.hpp"
#include "support/folder.hpp"

using namespace troupe::config;
using namespace test;

namespace {

const char* const one_node = "[cluster]\n[[node]]\nname = \"a\"\naddress = \"host:1\"\n";

std::string refusal(const std::string& text) {
  return message_of<troupe::error>([&] { parse_cluster(text, "c.toml"); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(cluster_config_test)

BOOST_AUTO_TEST_CASE(what_is_left_out_gets_its_default) {
  const auto read = parse_cluster(std::string(one_node).substr(10), "/etc/troupe/c.toml");
  BOOST_TEST(read.head == "a");
  BOOST_TEST(read.state_dir == "/etc/troupe/state");
  BOOST_TEST(to_string(read.nodes[0].listen) == "host:1");
  BOOST_TEST(!read.nodes[0].cpus);
}

BOOST_AUTO_TEST_CASE(a_clusters_name_is_any_line_of_text) {
  const std::string nodes = std::string(one_node).substr(9);
  BOOST_TEST(parse_cluster("[cluster]\nname = \"Büro № 3\"" + nodes, "c.toml").name == "Büro № 3");
  BOOST_TEST(contains(refusal("[cluster]\nname = \"a\\nb\"" + nodes), "control character"));
}

BOOST_AUTO_TEST_CASE(a_letter_outside_quotes_is_not_taken_for_a_space) {
  for (const std::string letter : {"é", "あ"})
    BOOST_TEST(contains(refusal(one_node + letter + "cpus = 1"), "c.toml:5:"));
}

BOOST_AUTO_TEST_CASE(the_dashboard_is_on_or_off_or_at_an_address) {
  const auto with = [](const std::string& value) {
    return "[cluster]\ndashboard = " + value + std::string(one_node).substr(9);
  };
  BOOST_TEST(parse_cluster(one_node, "c.toml").dashboard.on);
  for (const char* off : {"false", "'off'"})
    BOOST_TEST(!parse_cluster(with(off), "c.toml").dashboard.on);
  const auto placed = parse_cluster(with("'[::]:80'"), "c.toml").dashboard;
  BOOST_TEST(to_string(placed.where.value_or(address{})) == "[::]:80");
  for (const char* wrong : {"7100", "0", "''", "'host'", "['a:1']"})
    BOOST_TEST(contains(refusal(with(wrong)), "c.toml:2: dashboard in [cluster] must be"));
  BOOST_TEST(!is_loopback("127.0.0.1.example.org"));
}

BOOST_AUTO_TEST_CASE(every_key_of_a_node_is_read) {
  const auto read = parse_cluster(std::string("\xef\xbb\xbf") + one_node +
                                      "listen = \"[::]:2\"\r\ncpus = 0\ngpus = 1\nstore = "
                                      "\"2GiB\"\nresources = { ssd = 4 }",
                                  "c.toml")
                        .nodes[0];
  BOOST_TEST(read.listen.host == "::");
  BOOST_TEST(read.cpus.value() == 0);
  BOOST_TEST(read.gpus == 1);
  BOOST_TEST(read.store.value() == 2147483648U);
  BOOST_TEST(read.resources.at("ssd") == 4);
}

BOOST_AUTO_TEST_CASE(every_key_of_the_cluster_is_read_as_people_save_it) {
  const auto read = parse_cluster(
      "\xef\xbb\xbf[cluster]\r\nstate_dir = 'мои файлы/状態'\r\nsecret_file = '/run/a key'\r\n"
      "node_timeout = '4500 ms'\r\ndrain_on_stop = '1.5min'\r\nremote_dir = 'on there'\r\n"
      "ssh_command = ['ssh', '-i', 'my key']\r\n[[node]]\r\nname = 'a'\r\naddress = 'h:1'\r\nstore "
      "= '512 MiB'\r\n"
      "[[node]]\r\nname = 'b'\r\naddress = 'h:2'\r\nstore = '2GB'\r\nssh = 'me@there'",
      "/etc/c.toml");
  BOOST_TEST(read.state_dir == "/etc/мои файлы/状態");
  BOOST_TEST(read.secret_file == "/run/a key");
  BOOST_TEST(read.node_timeout.count() == 5);
  BOOST_TEST(read.drain_on_stop.count() == 90'000);
  BOOST_TEST(read.remote_dir == "on there");
  BOOST_TEST(read.ssh_command.back() == "my key");
  BOOST_TEST(read.nodes[0].ssh == "h");
  BOOST_TEST(read.nodes[1].ssh == "me@there");
  BOOST_TEST(read.nodes[0].store.value() == 512U << 20U);
  BOOST_TEST(read.nodes[1].store.value() == 2'000'000'000U);
}

BOOST_AUTO_TEST_CASE(every_key_of_the_data_service_is_read) {
  const auto read =
      parse_cluster(std::string(one_node) + "[data]\nworkers = ['b', 'a']\nworker_timeout = '3s'\n"
                                            "reader_timeout = '1min'\nkeep_unused = 'forever'",
                    "c.toml")
          .data;
  BOOST_TEST(read.workers == (std::vector<std::string>{"b", "a"}));
  BOOST_TEST(read.worker_timeout.count() == 3000);
  BOOST_TEST(read.reader_timeout.count() == 60'000);
  BOOST_TEST(read.keep_unused.count() < 0);
}

BOOST_AUTO_TEST_CASE(the_reference_page_has_every_key) {
  const auto page = read_file(SOURCES "/docs/configuration.md");
  for (const char* table : {"[cluster]", "[[node]]", "[data]"}) {
    const auto message = refusal(std::string(table) + "\nzzzzzzzzzzzzzzzzzzzz = 1\n" +
                                 std::string(one_node).substr(10));
    const std::string lead = "the keys are ";
    BOOST_REQUIRE(contains(message, lead));
    std::istringstream keys(message.substr(message.find(lead) + lead.size()));
    for (std::string key; std::getline(keys >> std::ws, key, ',');)
      BOOST_TEST((page.find("\n| `" + key + "` |") != std::string::npos), key);
  }
}

BOOST_AUTO_TEST_CASE(each_mistake_is_named_with_its_line) {
  const std::string base = one_node;
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"", "c.toml:1: a cluster needs at least one [[node]]"},
      {"[[cluster]]", "written [cluster]"},
      {"[cluster]", "at least one [[node]]"},
      {"[cluster\n", "c.toml:1:"},
      {"[cluster]\n[node]\n", "at least one [[node]]"},
      {"[cluster]\n[[node]]\naddress = \"h:1\"", "c.toml:2: [[node]] needs a name"},
      {"[cluster]\n[[node]]\nname = \"a\"", "node a needs an address"},
      {"[cluster]\n[[node]]\nname = \"../a\"", "may hold only letters"},
      {"[cluster]\nname = \"" + std::string(257, 'x') + '"', "limit of 256 bytes"},
      {"[cluster]\nhead = \"z\"" + base.substr(9),
       "c.toml:2: head 'z' is not a node; the nodes are a"},
      {"[cluster]\nstandby = ['z']" + base.substr(9), "c.toml:2: standby 'z' is not a node"},
      {"[cluster]\nstandby = ['a']" + base.substr(9), "standby a is the head"},
      {"[cluster]\nstandby = 'a'" + base.substr(9), "a list of words"},
      {base + "cpus = -1", "c.toml:5: cpus in node a must be a whole number"},
      {base + "cpus = 1.5", "whole number"},
      {base + "gpus = \"1\"", "whole number"},
      {base + "store = \"lots\"", "a size such as"},
      {base + "store = 2GB", "need quotes"},
      {"[cluster]\nname = demo", "need quotes"},
      {"[[node]]\nname = 'a'\naddress = 10.0.0.1:7101", "need quotes"},
      {"[[node]]\nname = 'a'\naddress = '0.0.0.0:1'", "and this as listen"},
      {"[cluster]\nstate_dir = '~/x'", "only a shell expands"},
      {base + "listen = \"host:70000\"", "must be host:port"},
      {base + "resources = { ssd = -1 }", "ssd in the resources of node a"},
      {base + "resources = { gpus = 1 }", "a key of node a itself"},
      {base + "\"a\\nb\" = 1", "unknown key 'a\\nb'"},
      {base + "adress = 1", "c.toml:5: unknown key 'adress' in [[node]]; did you mean 'address'?"},
      {base + "CPUS = 1", "did you mean 'cpus'?"},
      {"[[nodes]]", "did you mean 'node'?"},
      {"[cluster]\nstate-dir = 'x'", "did you mean 'state_dir'?"},
      {"[cluster]\nnode_timeout = 3", "c.toml:2: node_timeout in [cluster] must be a time such as"},
      {"[cluster]\nnode_timeout = '1s'", "from 2 s"},
      {"[cluster]\ndrain_on_stop = '-1s'", "a time such as"},
      {"[cluster]\nssh_command = 'ssh -p 22'", "a list of words"},
      {base + "[[data]]", "written [data]"},
      {base + "[data]\nworkers = 3", "c.toml:6: workers in [data] must be a list"},
      {base + "[data]\nworkers = ['a', 'a']", "'a' in the workers of [data] is listed twice"},
      {base + "[data]\nworkers = ['h:1']", "is no node's name"},
      {base + "[data]\nkeep_unused = 'never'", "24 h, or \"forever\""},
      {base + base.substr(10), "c.toml:6: duplicate node name 'a'"},
      {base + "[[node]]\nname = \"b\"\naddress = \"host:1\"",
       "nodes a and b have the same address"},
      {base + "x = " + std::string(100'000, '['), "c.toml:5:"}};
  for (const auto& [text, cause] : mistakes)
    BOOST_TEST(contains(refusal(text), cause));
}

BOOST_AUTO_TEST_CASE(a_key_of_very_many_parts_is_refused_and_does_not_overflow_the_stack) {
  std::string key = "a";
  for (int i = 0; i < 300'000; ++i)
    key += ".a";
  BOOST_TEST(contains(refusal(key + " = 1"), "dots"));
}

BOOST_AUTO_TEST_CASE(a_secret_carries_its_formats_version) {
  const folder files;
  const auto read = parse_cluster(one_node, files / "c.toml");
  BOOST_TEST(make_secret(read));
  BOOST_TEST(read_file(read.secret_file) == "troupe-secret-1 " + load_secret(read) + '\n');
  BOOST_TEST(load_secret(read).size() == 64U);
  std::ofstream(read.secret_file) << "troupe-secret-2 0123456789abcdef0123456789abcdef\n";
  BOOST_TEST(contains(message_of<troupe::error>([&] { load_secret(read); }), "newer Troupe"));
  std::ofstream(read.secret_file) << "\n";
  BOOST_TEST(contains(message_of<troupe::error>([&] { load_secret(read); }), "too short"));
}

BOOST_AUTO_TEST_CASE(a_passphrase_is_stretched_once) {
  const auto key = parse_secret("correct horse battery staple\r\n", "secret");
  BOOST_TEST(key == "d1ba4ef5ed11620f4e26f03c54410f303a2333a749ea6cb1eae8b0ff88e8f824");
  BOOST_TEST(parse_secret(key, "secret") == key);
}

BOOST_AUTO_TEST_CASE(only_an_ipv6_address_has_a_zone) {
  BOOST_TEST(troupe::config::parse_address("[fe80::1%eth0]:7101").has_value());
  BOOST_TEST(!troupe::config::parse_address("[f1%eth0]:7101").has_value());
}

BOOST_AUTO_TEST_SUITE_END()
