#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "protocol/batch.hpp"

namespace troupe::head {

/// Which nodes are alive. A node is alive while its link to the head is, so none of this is stored:
/// nodes join again after a restart. Does no I/O.
class membership {
public:
  /// Gives the reason if it is refused.
  std::optional<std::string> join(link_id from, protocol::node_description node);
  void subscribe(link_id from);
  void link_lost(link_id link);

  protocol::members current() const;

  /// Calls `send(link, members)` for everyone whose news is out of date.
  template <class Send> void flush(Send&& send) {
    if (stale_.empty())
      return;
    const auto news = current();
    for (const auto link : std::exchange(stale_, {}))
      send(link, news);
  }

private:
  std::map<link_id, protocol::node_description> nodes_;
  std::set<link_id> listeners_;
  std::set<link_id> stale_;
};

} // namespace troupe::head
