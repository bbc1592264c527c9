#pragma once

#include "durable/host_pool.hpp"

namespace troupe::durable {

struct owner_parts {
  std::string node;
  /// Unset in a program that runs alone, whose own tracker is the host of every group.
  std::optional<host_source> hosts{};
  /// Gives the table of durable actors in the database at that URL.
  std::function<std::unique_ptr<storage::table>(const std::string&)> join_database{};
};

/// Makes this process an owner of shards, which answers `get_owner_status`. It gets some once the
/// registry has had `owner_joined`.
void start_owner(net::network& net, owner_parts parts);

} // namespace troupe::durable
