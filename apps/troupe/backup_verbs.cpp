#include <fmt/core.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "core/text.hpp"
#include "node/backup.hpp"
#include "node/lock.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

std::filesystem::path head_folder_of(const config::cluster& cluster) {
  return cluster.state_dir / "head";
}

bool is_heads_host(const config::cluster& cluster) {
  return !cluster.file.empty() && net::is_local(head_of(cluster).address);
}

void read_head(const config::cluster& cluster, const head::storage::visitor& visit) {
  const auto folder = head_folder_of(cluster);
  if (is_heads_host(cluster) && !node::running_pid(cluster, head_of(cluster)) &&
      exists(folder / node::head_files::databases.front().name)) {
    node::head_files stopped(folder);
    return node::take_snapshot(stopped).read_all(visit);
  }
  const net::dialler dialler(load_secret(cluster));
  const auto trouble = "cannot back up " + describe_head(cluster);
  const auto connection = give_order(dialler, head_of(cluster), node::take_backup{}, trouble);
  try {
    node::receive_snapshot(*connection, visit);
  } catch (const net::link_error& problem) {
    throw error(trouble + ": " + problem.what());
  }
}

} // namespace

void backup(const config::cluster& cluster, const std::filesystem::path& file) {
  node::write_backup([&](const auto& visit) { read_head(cluster, visit); }, file);
  fmt::print("wrote {}, of {}\n", printable(file.string()), format_size(file_size(file)));
}

void restore(const config::cluster& cluster, const std::filesystem::path& file) {
  if (!is_heads_host(cluster))
    throw error("run this on the head's own host, with the cluster's config");
  const auto earlier = node::restore_backup(file, head_folder_of(cluster));
  fmt::print("restored {} from {}\n", printable(head_folder_of(cluster).string()),
             printable(file.string()));
  if (earlier)
    fmt::print("what was there is now in {}\n", printable(earlier->string()));
}

} // namespace troupe::cli
