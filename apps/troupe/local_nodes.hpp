/// Starting and stopping the processes of this host's nodes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace troupe::cli {

/// A node process in the background. It is stopped again unless it is kept.
class started_node {
public:
  started_node(const config::cluster& cluster, const config::node& node);
  started_node(const started_node&) = delete;
  started_node& operator=(const started_node&) = delete;
  ~started_node();

  void keep() { pid_ = 0; }

  /// Throws with the node's last words if it has exited.
  void require_alive();

private:
  std::string name_;
  std::filesystem::path log_;
  std::streamoff log_start_ = 0;
  int pid_ = 0;
};

/// Those that run from the state directory on this host, listed in the config or not. They have
/// only their names.
std::vector<config::node> running_nodes(const config::cluster& cluster);

/// Says so, if the node of that name runs from another config with the same state directory.
std::optional<std::string> why_foreign(const config::cluster& cluster, const config::node& node);

/// Gives how many were running.
std::size_t stop_nodes(const config::cluster& cluster, const std::vector<config::node>& nodes);

} // namespace troupe::cli
