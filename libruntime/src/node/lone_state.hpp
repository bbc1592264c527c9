#pragma once

#include "net/network.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// Where a program that runs alone has its entities, in its state's folder.
constexpr const char* lone_state_file = "entities.db";

/// Makes a program that runs alone the registry and the only owner of its entities. It must outlive
/// the network's `stop`.
class lone_state {
public:
  /// Makes the folder if need be. Throws `error`, as it does if another program has that.
  lone_state(net::network& net, const std::filesystem::path& folder,
             const protocol::node_description& self);

private:
  descriptor lock_;
  std::unique_ptr<storage::table> table_;
};

} // namespace troupe::node
