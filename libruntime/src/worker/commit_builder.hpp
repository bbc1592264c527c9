#pragma once

#include "worker/hosted_actor.hpp"

namespace troupe::worker {

/// Writes what a worker's actors have done into its commits, and leaves out what no recovery needs.
///
/// A call that an actor starts in its own worker is **unsent** until the commit ends. If it
/// finishes before then, and its callee is saved, it is **absorbed**: the states of the two actors
/// stand for it. Only a caller that is still in the call which made it has a step to be recorded.
/// An actor that is spawned here and dropped within one commit is absorbed likewise.
///
/// From the first unsent call on, the outbox is kept whole. So the tracker sees the worker only
/// between commits, when it knows of every call that is unfinished. Guarded by the client's lock.
class commit_builder final : public pending_commit {
public:
  explicit commit_builder(client& owner) : client_(owner) {}

  /// How many calls and actors are unsent.
  std::size_t unsent() const { return unsent_count_; }

  void add(client_lock& held, local_call& call, hosted_actor& maker);
  /// Follows each call or constructor. True if it is absorbed, and nothing has been written.
  bool report(client_lock& held, hosted_actor& actor, local_call& call, turn& done);
  /// Absorbs an actor that is still unsent, and has no calls.
  void forget(client_lock& held, hosted_actor& actor);

  void precede_step(client_lock& held, context& actor) override;
  void complete(client_lock& held) override;

private:
  /// Whether the state that it has left may stand for all that it did.
  static bool is_covered(const actor_changes& actor, const local_call& call, const turn& done);
  void keep_state(actor_changes& actor, turn& done);
  /// It is no longer unsent, and never will be sent. Gives the digest that a rerun must match.
  std::uint64_t absorb(local_call& call, const protocol::value_ptr& result,
                       const protocol::timing& took);
  /// This may end the commit.
  void unpin(client_lock& held, const protocol::task_spec& absorbed);
  void count(const protocol::task_spec& spec, const protocol::timing& took);
  void add_weight(client_lock& held, std::size_t bytes);

  void send_call(client_lock& held, local_call& call);
  void send_state(client_lock& held, actor_changes& actor);
  void send_steps(client_lock& held, actor_changes& actor);
  /// Those two, and any unsent calls that they may name.
  void send_changes(client_lock& held, actor_changes& actor);

  client& client_;
  /// In the order that they were made, so each comes after those that it names.
  linked_list<local_call, &local_call::in_commit> calls_;
  linked_list<actor_changes, &actor_changes::in_commit> actors_;
  protocol::absorbed_calls history_;
  std::size_t unsent_count_ = 0;
  /// Roughly the bytes that `complete` would write.
  std::size_t weight_ = 0;
};

} // namespace troupe::worker
