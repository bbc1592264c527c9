#include "support/test_cluster.hpp"

#include <boost/test/results_collector.hpp>
#include <fmt/core.h>

namespace test {

std::string unused_address() {
  // All of 127.0.0.0/8 is loopback, so a process can have an address to itself. The ports lie below
  // those that the kernel hands out.
  static int port = 10'000;
  const auto pid = static_cast<unsigned>(::getpid());
  return fmt::format("127.{}.{}.{}:{}", 1 + (pid >> 16U), (pid >> 8U) & 255U, pid & 255U, ++port);
}

cluster_files::cluster_files(const std::vector<std::string>& nodes, const std::string& settings) {
  std::ofstream file(config_);
  file << "[cluster]\nname = \"test\"\nhead = \"a\"\n" << settings;
  for (const auto& lines : nodes) {
    const std::string name(1, static_cast<char>('a' + addresses_.size()));
    addresses_[name] = unused_address();
    file << fmt::format("[[node]]\nname = \"{}\"\naddress = \"{}\"\n{}\n", name, addresses_[name],
                        lines);
  }
}

finished cluster_files::troupe(std::vector<std::string> words) const {
  words.insert(words.begin(), "troupe");
  words.insert(std::ranges::find(words, "--"), {"--config", config_});
  return run(std::move(words));
}

nlohmann::json cluster_files::status() const {
  const auto report = troupe({"status", "--json"});
  return report.status == 0 ? nlohmann::json::parse(report.out) : nlohmann::json::object();
}

nlohmann::json cluster_files::status(const std::string& node) const {
  for (const auto& each : status().value("nodes", nlohmann::json::array()))
    if (each["name"] == node)
      return each;
  return nlohmann::json::object();
}

cluster::cluster(const std::vector<std::string>& nodes, const std::string& settings)
    : cluster_files(nodes, settings) {
  BOOST_REQUIRE_EQUAL(troupe({"init"}).status, 0);
  for (const auto& [name, address] : addresses_)
    start(name);
}

cluster::~cluster() {
  using namespace boost::unit_test;
  if (std::uncaught_exceptions() > 0 ||
      results_collector.results(framework::current_test_case_id()).p_assertions_failed > 0)
    for (const auto& [name, each] : nodes_)
      fmt::print(stderr, "The log of node {}:\n{}", name, each->err());
}

void cluster::start(const std::string& name, variables extra) {
  extra.merge(environment());
  nodes_[name] =
      std::make_unique<process>(std::vector<std::string>{"troupe", "node", "--name", name}, extra);
  BOOST_REQUIRE_MESSAGE(eventually([&] { return status(name).value("joined", false); }),
                        node(name).err());
}

bool wants_three_nodes() {
  const auto& suite = boost::unit_test::framework::master_test_suite();
  return suite.argc > 1 && std::string_view(suite.argv[1]) == "three_nodes";
}

job::job() {
  if (wants_three_nodes())
    runtime_.emplace(cluster_.emplace().options());
  else
    runtime_.emplace(alone(2));
}

} // namespace test
