#pragma once

#include "worker/invocation.hpp"

namespace troupe::worker {

/// What one call came to. Keep it until it is reported, and destroy it without the client's lock.
struct turn {
  outcome made;
  protocol::findings_ptr found;
  std::optional<protocol::checkpointed> saved;
  /// The refs inside that, and its own if it is stored.
  std::vector<handle> state_handles;
  /// As `protocol::save_follows`.
  bool must_save = false;
  std::unique_ptr<protocol::slow_saves> notice;
  std::optional<protocol::actor_ended> end;
  /// What must stay held until all of that has been sent.
  std::vector<handle> held;

  /// The tracker may have heard of a wait of its.
  bool has_been_long() const { return made.ended - made.started >= limits::suspect_wait; }
};

} // namespace troupe::worker
