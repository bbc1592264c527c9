#pragma once

#include "worker/actor_state.hpp"
#include "worker/call_inbox.hpp"
#include "worker/call_routes.hpp"
#include "worker/user_actor.hpp"

namespace troupe::worker {

/// What an actor has done that the next commit must tell.
struct actor_changes {
  actor_id id;
  list_hook in_commit{};
  /// Its state after its last call, and the refs in that.
  std::optional<protocol::checkpointed> state{};
  state_refs_ptr refs{};

  // The steps of its running call: the unfinished, the absorbed, and the last of either or zero.
  linked_list<local_call, &local_call::in_caller> children{};
  std::vector<protocol::absorbed_step> steps{};
  std::uint64_t last_step = 0;
  /// That call has taken some step that went to the tracker at once.
  bool has_sent_step = false;
};

enum class actor_mode : std::uint8_t {
  idle,
  /// It has calls, and waits for a thread that is running another actor.
  ready,
  /// A thread is on its way.
  waking,
  awake,
  /// Its method waits in `co_await`.
  suspended,
};

/// One incarnation in its worker. All but `state` is guarded by the client's lock. Let go of the
/// last pointer to it without that lock.
struct hosted_actor : std::enable_shared_from_this<hosted_actor> {
  hosted_actor(client& owner, const protocol::run_task& first, shared_habit& habit,
               std::uint64_t number)
      : id(first.spec.id), serial(number), is_first_incarnation(!first.again),
        is_supervised(settings_of(first.spec).plan.supervisor != actor_id{}),
        is_deterministic(settings_of(first.spec).plan.is_deterministic()),
        state(owner, first, habit) {
    state.running().hosted = this;
  }

  const actor_id id;
  /// Tells it from the actor's other incarnations in this process.
  const std::uint64_t serial;
  const bool is_first_incarnation;
  const bool is_supervised;
  /// Its log must stay whole, for when a checkpoint fails to load.
  const bool is_deterministic;
  actor_mode mode = actor_mode::idle;
  /// It is in a call.
  bool busy = false;
  /// It runs no more calls.
  bool retired = false;
  /// Others wait for its end, so even its destructor has only so long.
  bool hurried = false;
  bool ended = false;
  /// Its last handle was dropped before the tracker had heard of it, and it need never hear.
  bool abandoned = false;
  /// Made when it first needs a thread of its own. An entity has one only for each turn, as that
  /// would be a quarter of what an idle one costs.
  actor_mailbox mailbox;
  list_hook in_line;
  /// When it became `ready`, in looks of the standby.
  std::uint32_t ready_since = 0;
  call_inbox inbox;
  id_set cancelled;

  task_id current{};
  int attempt = 0;
  std::uint64_t run_serial = 0;
  /// The calls that this one has made.
  std::uint32_t calls_made = 0;
  /// Those of the incarnation's calls that could have been direct, but for an earlier one.
  std::uint32_t detours = 0;
  call_routes routes{is_first_incarnation};

  actor_changes changes{id};
  /// Its constructor, if that has finished and was unsent.
  std::unique_ptr<local_call> birth;
  /// Its last turn, if its destructor has been left to another thread.
  std::unique_ptr<turn> last_turn;
  actor_state state;
};

} // namespace troupe::worker
