#pragma once

#include <optional>
#include <vector>

#include "worker/state_keeper.hpp"

namespace troupe::worker {

/// One incarnation of a user's actor: it is constructed or restored, replays its calls, serves new
/// ones, saves itself and is destroyed. For one thread at a time, without the client's lock.
class actor_state {
public:
  /// `first` is the order to construct it.
  actor_state(client& owner, const protocol::run_task& first, shared_habit& habit);

  context& running() { return running_; }
  turn run(const protocol::run_task& call, bool batch_ends);
  /// Follows a turn that has an `end`.
  void destroy(turn& done);

private:
  void construct(const protocol::run_task& order, bool batch_ends, turn& done);
  void restore(const protocol::run_task& order, turn& done);
  void replay(const protocol::run_task& call, turn& done);
  void serve(const protocol::run_task& call, bool batch_ends, turn& done);
  /// Runs the call under that watch, which may be null.
  void invoke_watched(const protocol::run_task& call, call_watch* watch, turn& done);
  void await_end();
  void end(protocol::ending how, std::string text, turn& done);

  client& client_;
  actor_id id_;
  function_id constructor_;
  context running_;
  state_keeper keeper_;
  void* self_ = nullptr;
};

} // namespace troupe::worker
