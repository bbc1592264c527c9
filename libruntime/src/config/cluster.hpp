#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/options.hpp>

#include "config/address.hpp"

namespace troupe::config {

struct node {
  std::string name;
  /// Where others reach it, and where it binds.
  config::address address;
  config::address listen;
  /// Unset `cpus` and `store` depend on the machine that the node starts on.
  std::optional<int> cpus;
  int gpus = 0;
  std::optional<std::uint64_t> store;
  resource_map resources;
};

/// A checked config file. Its paths are absolute.
struct cluster {
  std::filesystem::path file;
  std::string name;
  std::string head;
  std::filesystem::path state_dir;
  std::vector<node> nodes;
};

/// Throws `error`, with one line that names the file, the place and the cause.
cluster load_cluster(const std::filesystem::path& file);
cluster parse_cluster(std::string_view text, const std::filesystem::path& file);

/// Throws `error`, naming the nodes that there are.
const node& node_named(const cluster& all, std::string_view name);

/// Holds the node's log, lock, executables and spill file.
std::filesystem::path directory_of(const cluster& all, const node& one);

/// The largest store that every process of a node can map.
constexpr std::uint64_t largest_store = std::uint64_t{16} << 40U;

} // namespace troupe::config
