#pragma once

#include "durable/program_archive.hpp"
#include "durable/shard_assigner.hpp"
#include "net/network.hpp"

namespace troupe::durable {

struct registry_parts {
  /// This and the archive must outlive the network's `stop`.
  storage::table& state;
  shard_assigner::settings shards{};
  /// Null in a program that runs alone.
  program_archive* programs = nullptr;
  /// Where this node has the executable of that hash.
  std::function<std::filesystem::path(const std::string&)> executable{};
};

/// Makes this process the registry, which answers `get_durable_status` and the orders for durable
/// actors, and stores the rounds of owners that have no database. Throws `error`.
void start_registry(net::network& net, registry_parts parts);

} // namespace troupe::durable
