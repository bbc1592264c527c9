#pragma once

#include "net/network.hpp"

namespace troupe::head {

/// Makes this process the cluster's head, which answers `get_members`. `node_order` is that of the
/// config.
void start_head(net::network& net, std::vector<std::string> node_order = {});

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
