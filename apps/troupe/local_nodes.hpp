/// Starting and stopping the processes of this host's nodes.
#pragma once

#include <filesystem>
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

/// Gives how many were running.
std::size_t stop_nodes(const config::cluster& cluster, const std::vector<config::node>& nodes);

} // namespace troupe::cli
