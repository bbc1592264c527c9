#pragma once

#include <filesystem>
#include <functional>

#include "head/archive.hpp"
#include "net/network.hpp"
#include "protocol/driver_setup.hpp"

namespace troupe::head {

struct head_parts {
  /// Must outlive the network's `stop`.
  archive& folder;
  /// Where this node has the executable of that hash.
  std::function<std::filesystem::path(const std::string&)> executable;
  protocol::driver_setup drivers;
  /// That of the config.
  std::vector<std::string> node_order{};
};

/// Makes this process the cluster's head, which answers `get_head_status` and the orders for
/// detached actors.
void start_head(net::network& net, head_parts parts);

/// Hears from the head, on the network's thread.
class observer {
public:
  virtual void on(protocol::members news) = 0;
  virtual void on(protocol::join_refused news) = 0;
  /// Any link of the process, the head's among them.
  virtual void link_lost(link_id link) = 0;

protected:
  ~observer() = default;
};

/// `target` must outlive the network's `stop`.
void start_member(net::network& net, observer& target);

} // namespace troupe::head
