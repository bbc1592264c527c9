#pragma once

#include "core/pacer.hpp"
#include "core/thread_pool.hpp"
#include "storage/database_lease.hpp"

namespace troupe::node {

/// Has a node become the head when the lease is free, and cease to be when it has lost that.
class head_election {
public:
  struct rules {
    /// As for `database_lease::try_take`.
    bool may_be_first;
    /// Others may take over, so a lease that cannot be renewed is as good as lost.
    bool has_rivals;
    /// Empty if the node is the head already. It may throw `error`, and is then tried again.
    std::function<void()> promote;
    /// Does not return.
    std::function<void()> step_down;
  };

  ~head_election() { stop(); }

  /// Call it once at most. The lease must last until `stop`.
  void start(storage::database_lease& lease, rules given);
  void stop();

  /// Why its last try has failed, or nothing. Thread-safe.
  std::string problem() const;

private:
  bool stand(storage::database_lease& lease, const rules& given);

  pacer until_end_;
  mutable std::mutex mutex_;
  std::string problem_;
  thread_pool thread_;
};

} // namespace troupe::node
