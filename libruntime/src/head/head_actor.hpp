#pragma once

#include "net/network.hpp"

namespace troupe::head {

/// Makes this process the cluster's head.
void start_head(net::network& net);

/// Hears from the head, on the network's thread.
class observer {
public:
  virtual void members_changed(protocol::members news) = 0;
  /// Any link of the process, the head's among them.
  virtual void link_lost(link_id link) = 0;

protected:
  ~observer() = default;
};

/// `target` must outlive the network's `stop`.
void start_member(net::network& net, observer& target);

} // namespace troupe::head
