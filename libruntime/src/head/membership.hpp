#pragma once

#include <map>
#include <set>

#include "protocol/batch.hpp"

namespace troupe::head {

/// Which nodes are alive. A node is alive while its link to the head is. Does no I/O.
class membership {
public:
  /// A node that joins again replaces its earlier self.
  void on(link_id from, protocol::join&& request);
  void on(link_id from, protocol::subscribe&& request);
  void link_lost(link_id link);

  /// Calls `send(link, members)` for everyone whose news is out of date.
  template <class Send> void flush(Send&& send) {
    if (stale_.empty())
      return;
    const auto news = current();
    for (const auto link : std::exchange(stale_, {}))
      send(link, news);
  }

private:
  protocol::members current() const;

  std::map<link_id, protocol::node_description> nodes_;
  std::set<link_id> listeners_;
  std::set<link_id> stale_;
};

} // namespace troupe::head
