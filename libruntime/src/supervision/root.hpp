#pragma once

#include <map>

#include "protocol/batch.hpp"
#include "supervision/restart_history.hpp"

namespace troupe::supervision {

/// The supervisor of all actors and trees that have no other. Its children are independent of each
/// other, so each has a budget of its own, and it never fails. Does no I/O and reads no clock.
class root {
public:
  static constexpr int max_restarts = 3;
  static constexpr std::chrono::seconds within{60};
  static constexpr std::chrono::milliseconds backoff{20};

  protocol::outbox<protocol::to_supervisors> out;

  void on(const protocol::child_started& record, instant now);
  void on(const protocol::child_exited& record, instant now);

  /// Call often while `waiting`.
  void tick(instant now);
  bool waiting() const { return !due_.empty(); }

private:
  std::map<actor_id, restart_history> children_;
  std::multimap<instant, actor_id> due_;
};

} // namespace troupe::supervision
