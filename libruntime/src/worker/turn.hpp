#pragma once

#include "worker/invocation.hpp"

namespace troupe::worker {

/// What a saved state needs kept: the refs inside it, or its own if it is stored. One list serves
/// all of a commit's saves while they stay the same, as counting each ref again is most of a save.
struct state_refs {
  std::vector<object_id> ids;
  std::vector<handle> handles;
};
using state_refs_ptr = std::shared_ptr<const state_refs>;

/// What one call came to. Keep it until it is reported, and destroy it without the client's lock.
struct turn {
  outcome made;
  protocol::findings_ptr found;
  std::optional<protocol::checkpointed> saved;
  state_refs_ptr saved_refs;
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
