// Cluster files and hostfiles.
#include <set>

#include <troupe/errors.hpp>

#include "config/cluster.hpp"
#include "config/hostfile.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace troupe;

template <class Parse> bool check_hosts(Parse parse) try {
  std::set<std::string> names;
  for (const auto& each : parse().hosts) {
    require(names.insert(each.name).second, "a host is listed once");
    require(!each.name.starts_with('-') && !each.user.starts_with('-') &&
                (each.name + each.user).find_first_of("\"\\ ") == std::string::npos,
            "a host's name is safe in a config and as an argument");
    require(!each.max_slots || each.slots <= each.max_slots, "slots are within max_slots");
  }
  return true;
} catch (const error& problem) {
  require(printable(problem.what()) == problem.what(), "an error is one printable line");
  return false;
}

bool check_config(std::string_view bytes) {
  const bool is_hostfile =
      check_hosts([&] { return troupe::config::parse_hostfile(bytes, "hosts"); });
  const bool is_list = check_hosts([&] { return troupe::config::parse_host_list(bytes); });
  troupe::config::cluster cluster;
  try {
    cluster = troupe::config::parse_cluster(bytes, "/etc/troupe/cluster.toml");
  } catch (const error& problem) {
    const std::string message = problem.what();
    require(message.starts_with("/etc/troupe/cluster.toml:"), "an error names the file");
    require(printable(message) == message, "an error is one printable line");
    return is_hostfile || is_list;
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

std::vector<std::string> sample_config() {
  return {"a slots=2 max_slots=4 # one\r\nme@b\tcpu = 1 port=22\n^c\n[::1]\na", "a:2,[::1]:3,^b,a",
          R"(node = [{name = "a", address = "[::1]:1"}, {name = 'b', address = "host:2"}])",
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

const target config{"config", check_config, sample_config};

} // namespace fuzz
