#pragma once

#include <variant>

#include "worker/ref_table.hpp"

namespace troupe::worker {

/// The steps that this worker's durable actors have taken, and not sent. Those of a call leave
/// together with its result, or when it waits, so a call that is cut short before either has done
/// nothing. Guarded by the client's lock.
class held_steps {
public:
  using record = std::variant<protocol::submit, protocol::put, protocol::observed>;

  held_steps(uplink& link, ref_table& refs) : link_(link), refs_(refs) {}

  /// A step that `repeats` one of an earlier run is known to the tracker, and is sent at once.
  void add(client_lock& held, context& actor, record step, bool repeats);
  /// Sends them, ahead of the result of their call. False if it has taken none since its last wait.
  bool send(client_lock& held, context& actor);
  /// Sends them, and has the tracker store and start them. With `waits`, it returns only then.
  /// It does nothing for a task, or an actor that holds no steps.
  void commit(client_lock& held, context& actor, bool waits = false);
  /// For a thread that a method has started, and that is about to use that ref.
  void commit_owner_of(client_lock& held, object_id id);
  /// Their call has been cut short. Gives the ids that will never have a value.
  std::vector<object_id> drop(client_lock& held, context& actor);

private:
  struct pending {
    std::vector<record> steps;
    /// Each has a count, so that its release follows them.
    std::vector<object_id> named;
  };

  void release(client_lock& held, const pending& ended);

  uplink& link_;
  ref_table& refs_;
  std::map<context*, pending> by_actor_;
};

} // namespace troupe::worker
