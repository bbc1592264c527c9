#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/cluster.hpp"

namespace troupe::cli {

/// Another host, reached by ssh. It needs a POSIX shell, and a C library that can run this program.
/// All that is copied there goes into the cluster's `remote_dir`. Every method throws `error`.
class remote_host {
public:
  remote_host(const config::cluster& cluster, std::string destination)
      : cluster_(cluster), destination_(std::move(destination)) {}

  /// Copies this program, its config and its libraries, as far as the host lacks them.
  void equip() const;
  void start(const std::vector<std::string>& nodes, const std::string& secret) const;
  /// Gives how many were running.
  std::size_t stop(const std::vector<std::string>& nodes) const;

private:
  /// Runs a script in `remote_dir`, and gives what it printed.
  std::string run(const std::string& script, const std::vector<std::string>& arguments = {},
                  std::string_view input = {}) const;
  void copy(std::string_view bytes, const std::string& path) const;

  const config::cluster& cluster_;
  std::string destination_;
};

} // namespace troupe::cli
