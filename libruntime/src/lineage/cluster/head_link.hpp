#pragma once

#include "protocol/batch.hpp"

namespace troupe::lineage {

/// A tracker's link to one of the head's services.
template <class Channel> class service_link {
public:
  /// The records for the present link. Those added while there is no link are dropped.
  protocol::outbox<Channel> out;

  std::optional<link_id> link() const { return link_; }
  /// True if that link is new.
  bool reached(link_id link) {
    if (std::exchange(link_, link) == link)
      return false;
    out = {};
    return true;
  }
  void lost() { link_.reset(); }

private:
  std::optional<link_id> link_;
};

using head_link = service_link<protocol::to_head>;

} // namespace troupe::lineage
