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

void read_head(const config::cluster& cluster, const storage::table::visitor& visit) {
  const auto folder = head_folder_of(cluster);
  // The config may already name the database to which the state is about to be moved.
  const bool is_in_folder = exists(folder / node::head_files::file_of(node::head_files::kinds[0]));
  if (is_heads_host(cluster) && !node::running_pid(cluster, head_of(cluster)) &&
      (is_in_folder || exists(folder / node::head_seat::database_note))) {
    node::head_seat seat(folder, is_in_folder ? "" : cluster.database);
    node::head_files stopped(seat.take());
    return node::snapshot(stopped).read_all(visit);
  }
  read_rows(net::dialler(load_secret(cluster)), cluster, node::take_backup{},
            "cannot back up " + describe_head(cluster), visit);
}

} // namespace

void backup(const config::cluster& cluster, const std::filesystem::path& file) {
  node::write_backup([&](const auto& visit) { read_head(cluster, visit); }, file);
  fmt::print("wrote {}, of {}\n", printable(file.string()), format_size(file_size(file)));
}

void restore(const config::cluster& cluster, const std::filesystem::path& file) {
  if (!is_heads_host(cluster))
    throw error("run this on the head's own host, with the cluster's config");
  const auto& url = cluster.database;
  storage::check_database_url(url);
  const auto earlier = node::restore_backup(file, head_folder_of(cluster), url);
  fmt::print("restored {} from {}\n",
             url.empty() ? printable(head_folder_of(cluster).string())
                         : storage::describe_database(url),
             printable(file.string()));
  if (earlier.folder)
    fmt::print("what was {} is now in {}\n", url.empty() ? "there" : "in the head's folder",
               printable(earlier.folder->string()));
  if (!earlier.table_suffix.empty())
    fmt::print("its earlier tables now have names that end in {}\n", earlier.table_suffix);
}

} // namespace troupe::cli
