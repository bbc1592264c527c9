#pragma once

#include <optional>
#include <vector>

#include "core/functions.hpp"
#include "worker/state_keeper.hpp"

namespace troupe::worker {

/// One incarnation of a user's actor: it is constructed or restored, replays its calls, serves new
/// ones, saves itself and is destroyed. For one thread at a time, without the client's lock.
class actor_state {
public:
  /// `first` is the order to construct it.
  actor_state(client& owner, const protocol::run_task& first, shared_habit& habit);

  context& running() { return running_; }
  bool is_entity() const { return keeper_.is_entity(); }
  /// Whether its calls have lately taken less than the waking of a thread. Only between calls.
  bool has_brief_calls() const {
    return keeper_.policy.call_time() < std::chrono::microseconds(20);
  }
  /// If the turn `awaits` a ref, run the same call again once that is ready.
  void run(const protocol::run_task& call, bool batch_ends, turn& done);
  /// Follows a turn that has an `end`.
  void destroy(turn& done);
  /// Whether its destructor does nothing, so that `discard` may end it.
  bool ends_unseen() const { return find_function(constructor_)->is_trivially_destructible; }
  void discard() { find_function(constructor_)->destroy(std::exchange(self_, nullptr)); }

private:
  /// What must be known of a call when it ends.
  struct call_notes {
    call_watch watch;
    std::uint64_t first_step;
  };

  void prepare(const protocol::run_task& call, turn& done);
  /// False if the call is suspended, and `notes` have been put aside.
  bool advance(const protocol::run_task& call, call_notes& notes, turn& done);
  call_notes take_notes() { return std::move(*std::exchange(suspended_, nullptr)); }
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
  std::unique_ptr<call_notes> suspended_;
};

} // namespace troupe::worker
