#pragma once

#include <optional>
#include <vector>

#include "worker/checkpoint.hpp"
#include "worker/invocation.hpp"

namespace troupe::worker {

/// What one call came to. Keep it until it is reported, and destroy it without the client's lock.
struct turn {
  outcome made;
  std::optional<protocol::checkpointed> saved;
  /// As `protocol::save_follows`.
  bool must_save = false;
  std::optional<protocol::actor_ended> end;
  /// What must stay held until all of that has been sent.
  std::vector<handle> held;
};

/// One incarnation of a user's actor: it is constructed or restored, replays its calls, serves new
/// ones, saves itself and is destroyed. For one thread at a time, without the client's lock.
class actor_state {
public:
  /// `first` is the order to construct it.
  actor_state(client& owner, const protocol::run_task& first);

  context& running() { return running_; }
  turn run(const protocol::run_task& call, bool batch_ends);
  /// Follows a turn that has an `end`.
  void destroy(turn& done);

private:
  class unrecorded_scope;

  void construct(const protocol::run_task& order, bool batch_ends, turn& done);
  void restore(const protocol::run_task& order, turn& done);
  void replay(const protocol::run_task& call, turn& done);
  void serve(const protocol::run_task& call, bool batch_ends, turn& done);
  void save_if_due(bool batch_ends, turn& done);
  /// `still_due` is asked once the state's size is known.
  template <class Due> void save(turn& done, Due still_due);
  void save(turn& done);
  void end(protocol::ending how, std::string text, turn& done);

  client& client_;
  actor_id id_;
  function_id constructor_;
  checkpoint_policy policy_;
  bool saves_ = true;
  context running_;
  void* self_ = nullptr;
};

} // namespace troupe::worker
