#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/options.hpp>

#include "config/address.hpp"
#include "core/limits.hpp"

namespace troupe::config {

struct node {
  std::string name{};
  /// Where others reach it, and where it binds. For a node that is not in a file, an empty host or
  /// a zero port is found when it starts.
  config::address address{};
  config::address listen{};
  /// Unset `cpus` and `store` depend on the machine that the node starts on.
  std::optional<int> cpus{};
  int gpus = 0;
  std::optional<std::uint64_t> store{};
  resource_map resources{};
  /// The destination for ssh.
  std::string ssh{};
  /// The most slots that allocations may have there together.
  std::optional<int> max_slots{};
};

/// The table `[data]`.
struct data_service {
  /// The nodes that static sharding counts, in order. Empty for those of the file that have CPUs.
  std::vector<std::string> workers{};
  std::chrono::milliseconds worker_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds reader_timeout = std::chrono::minutes(2);
  /// Negative for never.
  std::chrono::milliseconds keep_unused = std::chrono::minutes(5);
};

struct dashboard {
  bool on = true;
  /// Unset for port 7100 on loopback, or if that is taken any other.
  std::optional<address> where{};
};

std::optional<dashboard> parse_dashboard(std::string_view text);
constexpr const char* dashboard_rule =
    R"(must be "on", "off", or an address such as "127.0.0.1:7100")";

/// A checked config file, whose paths are absolute. A cluster that is known only by its heads'
/// addresses has no file and no name, and a node for each, which has no name either.
struct cluster {
  std::filesystem::path file{};
  std::string name{};
  std::string head{};
  std::filesystem::path state_dir{};
  std::filesystem::path secret_file{};
  /// If not empty, it is used in place of that file.
  std::string secret{};
  std::chrono::seconds node_timeout = limits::node_silence;
  std::chrono::milliseconds drain_on_stop{};
  std::vector<std::string> ssh_command{"ssh"};
  /// On other hosts, from the user's home unless it is absolute.
  std::string remote_dir{};
  std::vector<node> nodes{};
  data_service data{};
  config::dashboard dashboard{};
  /// The URL of the PostgreSQL database that has the head's state, or empty for SQLite. It may hold
  /// a password, and is never shown.
  std::string database{};
  /// The nodes that take over from the head.
  std::vector<std::string> standby{};
};

bool is_database_url(std::string_view text);
constexpr const char* database_rule =
    R"(must be a URL such as "postgresql://user:password@host/name")";

/// Throws `error`, with one line that names the file, the place and the cause.
cluster load_cluster(const std::filesystem::path& file);
cluster parse_cluster(std::string_view text, const std::filesystem::path& file);
std::string read_config(const std::filesystem::path& file, const char* kind = "config");
/// Throws `error` if the text is UTF-16.
void refuse_wide_text(std::string_view text, const std::filesystem::path& file);

/// The first few, for a message.
std::string names_of(const std::vector<node>& nodes);
/// Throws `error`, naming the nodes that there are.
const node& node_named(const cluster& all, std::string_view name);
inline const node& head_of(const cluster& all) { return node_named(all, all.head); }

bool may_be_head(const cluster& all, const std::string& name);
/// Of the head, and then its standbys.
std::vector<address> head_addresses(const cluster& all);
/// The same cluster, in which the node with that place among those is the head.
cluster with_head(cluster all, std::size_t place);
/// Throws `error` if it has standbys and no database.
void check_standbys(const cluster& all);
/// Such as "cluster demo at its head, node a (10.0.0.1:7101)".
std::string describe_head(const cluster& all);

/// Holds the node's log, lock, executables and spill file.
std::filesystem::path directory_of(const cluster& all, const node& one);

/// A node's name becomes a file name and a command's argument, so it keeps to safe characters.
bool is_node_name(std::string_view name);
constexpr const char* node_name_rule =
    "may hold only letters, digits, '_', and after the start '-' and '.'";

/// Throws `error` unless it can name a job that resumes. `source` is where it was given.
void check_job_name(std::string_view source, std::string_view name);

/// The largest store that every process of a node can map.
constexpr std::uint64_t largest_store = std::uint64_t{16} << 40U;
constexpr std::chrono::hours longest_duration{24};
/// Four heartbeats.
constexpr std::chrono::seconds shortest_node_timeout{2};

} // namespace troupe::config
