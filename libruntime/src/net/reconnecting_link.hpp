#pragma once

#include <condition_variable>

#include "core/pacer.hpp"
#include "net/network.hpp"

namespace troupe::net {

/// A link that is dialled again whenever it is lost. Thread-safe.
class reconnecting_link {
public:
  /// As `pacer::keep`. An attempt dials, and returns or throws when it is over.
  void keep(const std::function<bool()>& attempt,
            const std::function<void(const std::exception&)>& failed) {
    attempts_.keep(attempt, failed);
  }

  /// Greets as `peer`, and makes that connection the link. `opened` runs on the network's thread,
  /// before any actor can hear of the link's loss. Throws `link_error`.
  /// A peer whose processes may be on different machines gives each a later `era`, in place of the
  /// time.
  void open(network& net, std::unique_ptr<stream> dialled, object_id peer, failure_detector life,
            std::function<void(link_id)> opened, std::optional<std::int64_t> era = {});
  std::optional<link_id> current() const;
  /// Call with any link that is lost. True if it was this one.
  bool lost(link_id link);

  /// Waits while the link is open. False if it still is at the deadline.
  bool await_loss(instant deadline = instant::max());
  void stop();

private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<link_id> link_;
  std::int64_t generation_ = 0;
  pacer attempts_;
};

} // namespace troupe::net
