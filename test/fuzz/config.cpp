// Cluster files.
#include <set>

#include <troupe/errors.hpp>

#include "config/cluster.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace troupe;

bool check(std::string_view bytes) {
  troupe::config::cluster cluster;
  try {
    cluster = troupe::config::parse_cluster(bytes, "/etc/troupe/cluster.toml");
  } catch (const error& problem) {
    const std::string message = problem.what();
    require(message.starts_with("/etc/troupe/cluster.toml:"), "an error names the file");
    require(printable(message) == message, "an error is one printable line");
    return false;
  }
  std::set<std::filesystem::path> folders;
  for (const auto& each : cluster.nodes) {
    const auto folder = directory_of(cluster, each).lexically_normal();
    require(folder.native().starts_with(cluster.state_dir.native()) &&
                folders.insert(folder).second,
            "each node has a folder of its own in the state directory");
    require(each.name.size() <= limits::name_bytes && each.cpus.value_or(0) >= 0 && each.gpus >= 0,
            "a node is within the limits");
  }
  require(node_named(cluster, cluster.head).name == cluster.head, "the head is a node");
  return true;
}

std::vector<std::string> samples() {
  return {R"(node = [{name = "a", address = "[::1]:1"}, {name = 'b', address = "host:2"}])",
          "\xef\xbb\xbf[cluster]\r\n"
          R"(name = "demo"
head = "b"
state_dir = "../state" # a comment

[[node]]
name = "a"
address = "127.0.0.1:7101"
listen = "0.0.0.0:7101"
store = 4_096

[[node]]
name = "b"
address = "127.0.0.1:7102"
cpus = 2
gpus = 0x1
store = "1.5 GiB"
resources = { ssd = 1, "caf\u00e9" = 2 }
)"};
}

} // namespace

const target config{"config", check, samples};

} // namespace fuzz
