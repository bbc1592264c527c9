#include <fcntl.h>

#include "config/secret.hpp"
#include "core/descriptor.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "output.hpp"
#include "storage/postgres_connection.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

constexpr std::string_view starting_config = R"([cluster]
name = "demo"
head = "a"
state_dir = "state"   # relative to this file; also holds the cluster's secret

[[node]]
name = "a"
address = "127.0.0.1:7101"
cpus = 2              # leave it out for all of the machine's cores

[[node]]
name = "b"
address = "127.0.0.1:7102"
cpus = 2
# gpus = 1
# store = "2GiB"
# resources = { ssd = 1 }
)";

} // namespace

bool write_if_absent(const std::filesystem::path& file, std::string_view text) {
  const auto shown = printable(file.string());
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored))
    return false;
  std::filesystem::create_directories(file.parent_path(), ignored);
  const auto made = checked(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                            "cannot write " + shown);
  if (!write_at(made.get(), text, 0))
    throw_errno("cannot write " + shown);
  fmt::print("wrote {}\n", shown);
  return true;
}

void init(const std::filesystem::path& file) {
  write_if_absent(file, starting_config);
  const auto cluster = config::load_cluster(file);
  fmt::print("{} the secret {}\n", make_secret(cluster) ? "wrote" : "kept",
             printable(cluster.secret_file.string()));
}

void check(const config::cluster& cluster, bool as_json) {
  const auto& url = cluster.database;
  storage::check_database_url(url);
  check_standbys(cluster);
  if (!as_json)
    return fmt::print("{} is valid: cluster {} has {}, and its head is {}\n",
                      printable(cluster.file.string()), cluster.name,
                      counted(std::ssize(cluster.nodes), "node"), cluster.head);
  auto nodes = json::array();
  for (const auto& each : cluster.nodes)
    nodes.push_back({{"name", each.name},
                     {"address", to_string(each.address)},
                     {"listen", to_string(each.listen)},
                     {"cpus", each.cpus.value_or(usable_cores())},
                     {"gpus", each.gpus},
                     {"store", each.store.value_or(default_store_bytes())},
                     {"resources", each.resources},
                     {"ssh", each.ssh},
                     {"max_slots", each.max_slots ? json(*each.max_slots) : json()}});
  print_json({{"cluster",
               {{"name", cluster.name},
                {"head", cluster.head},
                {"standby", cluster.standby},
                {"state_dir", cluster.state_dir.string()},
                {"secret_file", cluster.secret_file.string()},
                {"node_timeout", duration(cluster.node_timeout).count()},
                {"drain_on_stop", duration(cluster.drain_on_stop).count()},
                {"ssh_command", cluster.ssh_command},
                {"remote_dir", cluster.remote_dir},
                {"database", url.empty() ? json() : json(storage::describe_database(url))},
                {"dashboard", !cluster.dashboard.on     ? "off"
                              : cluster.dashboard.where ? to_string(*cluster.dashboard.where)
                                                        : "on"}}},
              {"data",
               {{"workers", cluster.data.workers},
                {"worker_timeout", duration(cluster.data.worker_timeout).count()},
                {"reader_timeout", duration(cluster.data.reader_timeout).count()},
                {"keep_unused", cluster.data.keep_unused.count() < 0
                                    ? json()
                                    : json(duration(cluster.data.keep_unused).count())}}},
              {"nodes", nodes}});
}

} // namespace troupe::cli
