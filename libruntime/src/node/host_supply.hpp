#pragma once

#include "config/cluster.hpp"
#include "net/tcp.hpp"
#include "node/executables.hpp"
#include "storage/program_rows.hpp"

namespace troupe::node {

/// Gives a node's hosts of durable actors and submitted drivers their programs, which the head
/// keeps. Thread-safe.
class host_supply {
public:
  /// `archive` gives the head's folder of programs, and nothing on any other node.
  host_supply(const config::cluster& cluster, const net::dialler& dialler, executable_cache& cache,
              std::function<std::filesystem::path()> archive)
      : cluster_(cluster), dialler_(dialler), cache_(cache), archive_(std::move(archive)) {}

  /// As `host_source::program`.
  std::shared_ptr<const std::filesystem::path> program(const std::string& hash);
  /// On the head, for another node. Throws `error`.
  storage::row_source rows_of(const std::string& hash);

private:
  const config::cluster& cluster_;
  const net::dialler& dialler_;
  executable_cache& cache_;
  std::function<std::filesystem::path()> archive_;
};

} // namespace troupe::node
