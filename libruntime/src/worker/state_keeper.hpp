#pragma once

#include "worker/checkpoint.hpp"
#include "worker/turn.hpp"

namespace troupe::worker {

/// Sees to it that an actor could come back with the state that each call leaves: it saves the
/// state, or leaves the call to be logged, and has the driver copy what a replay could not make.
class state_keeper {
public:
  /// The actors of one class in one process share a `habit`, as they do their static variables.
  state_keeper(client& owner, const protocol::run_task& first, context& running,
               shared_habit& habit);

  checkpoint_policy policy;

  bool is_entity() const { return is_entity_; }
  bool watches() const { return watches_; }
  call_watch new_watch() const { return {habit_, watches_ ? standing_cause() : nullptr}; }
  /// `given` is a cause, or the readings for a replay.
  call_watch new_watch(const auto& given) const { return {habit_, given}; }

  /// Follows the first run of a call or constructor that has come to its end. `watch` is null
  /// unless it `watches`.
  void secure(const void* state, const protocol::task_spec& call, const call_watch* watch,
              bool took_steps, bool batch_ends, turn& done);
  void save(const void* state, turn& done);

private:
  /// `still_due` is asked once the state's size is known.
  template <class Due> void save(const void* state, turn& done, Due still_due);
  void keep(detail::writer& state, state_refs_ptr expected, turn& done);
  state_refs_ptr refs_of(std::vector<handle> handles) const;
  /// What a call counts as doing whatever it does, or null.
  const char* standing_cause() const;
  /// Why the call must not be replayed, or null.
  const char* cause_in(const call_watch& watch, bool is_constructor) const;
  /// Puts what the tracker must know of a watched call in `done`, and has what no replay could make
  /// copied. Gives why the state must now be saved, or null.
  const char* note_findings(const protocol::task_spec& call, const call_watch& watch,
                            bool took_steps, turn& done);
  bool leaves_state_alone(function_id method);
  /// False if the driver could not take all of them.
  bool replicate(const std::vector<object_id>& ids);
  object_id replicate_result(turn& done);
  void weigh_save(function_id method, const char* cause, turn& done);

  client& client_;
  context& running_;
  shared_habit& habit_;
  actor_id id_;
  function_id constructor_;
  /// Those inside the last state that was kept, until that is sent. Held any longer, they would
  /// outlast what the actor has dropped since.
  std::weak_ptr<const state_refs> refs_;
  bool watches_;
  bool saves_;
  /// Its calls are never logged.
  bool is_entity_;
  /// A call that cannot be replayed has yet to be followed by a save.
  bool owes_save_ = false;
  /// A crash now might replay some call.
  bool has_logged_ = true;
  bool warned_ = false;
  std::optional<bool> can_change_while_const_;
  /// By how much the saves that calls have forced exceed the time of those calls.
  std::chrono::nanoseconds excess_{};
};

} // namespace troupe::worker
