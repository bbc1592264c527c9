#pragma once

#include "lineage/durable/resident.hpp"

namespace troupe::lineage {

/// Tells the owner of this tracker's durable actors all that it takes to bring them back, and holds
/// up their steps until that is stored. In a tracker that hosts none it is idle.
///
/// A call's steps arrive with its result, and count with the checkpoint that follows. If it waits,
/// those so far count at once, and the call is stored as started.
class reporter {
public:
  explicit reporter(builtin_layer& job) : job_(job) {}

  // Work lists, which the tracker drains.
  std::vector<task_id> to_start;
  std::vector<task_id> to_abort;
  /// The job is ending, so nothing more counts.
  bool is_closed = false;
  /// Records for the owner.
  protocol::outbox<protocol::to_owner> out;

  resident& add(protocol::stay_id stay);
  /// Gives it an id, in place of any that it had.
  void name(resident& who, actor_id local);
  /// Forgets it, and gives the ids of its steps.
  std::vector<object_id> remove(resident& who);
  /// Each gives null if there is none.
  resident* find(protocol::stay_id stay) const { return lookup(residents_, stay); }
  resident* find(actor_id local) const { return find_in(by_local_, local); }
  resident* owner_of(object_id step) const { return find_in(by_step_, step); }
  bool hosts_any() const { return !residents_.empty(); }
  bool covers(actor_id local) const { return find(local) != nullptr; }
  belongings& steps_of(resident& who);
  void note_step(resident& who, object_id id) { by_step_[id] = &who; }

  // What happens to its actor. These do nothing for any other.
  void serving(const actor_record& actor);
  void exiting(const actor_record& actor);
  void save_follows(actor_id local);
  void call_ended(const object_record& call, actor_id local);
  void saved(const actor_record& actor, const protocol::checkpointed& record);
  void died(const actor_record& actor);
  void paused(resident& who);

  // What happens to its steps.
  /// False if it is no step that is stored, and so may start at once.
  bool take_step(object_record& object, actor_id parent, std::uint64_t step);
  /// Whether it is a call that a durable actor has deferred to itself, or a beat of one.
  bool is_own_timer(const protocol::task_spec& call) const;
  void observed(const protocol::observed& seen);
  void write_to_channel(const protocol::task_spec& step);
  /// Takes in the tracker's lists of what has settled and ended. False if they were empty.
  bool follow_work();
  /// Runs `action` once that actor's steps so far are stored, and have started.
  void commit(actor_id local, std::function<void()> action);
  /// Runs `action` once the work that descends from that step may do what cannot be undone. With
  /// `repeats`, a rerun would do it again.
  void before_effect(object_id root, bool repeats, std::function<void()> action);
  /// The step from which a running task or actor descends, or zero.
  object_id root_of(object_id taker) const;
  void answered(const protocol::task_spec& call, const protocol::confirm& receipt);
  /// Whether an earlier host of its caller may live on for a while, and send it again.
  bool is_taken_over(const protocol::task_spec& call) const;

  // For its host.
  protocol::progress& news_of(resident& who);
  void await_reply(resident& who, task_id request, object_id promise);
  /// Its state is gone, and with that the calls that it had deferred to itself.
  void forget_state(resident& who);
  void exited(resident& who, const protocol::failure& cause);
  void end(resident& who, protocol::sequel then, const protocol::failure& cause);
  void acknowledged(resident& who);
  /// Call it with the work lists drained. True if they may now have more.
  bool flush();

private:
  static resident* find_in(const id_map<resident*>& all, object_id id) {
    const auto found = all.empty() ? all.end() : all.find(id);
    return found == all.end() ? nullptr : found->second;
  }
  /// Null once it is over.
  resident* find_live(actor_id local) const;
  void after_stored(resident& who, std::function<void()> action);
  void await_save(resident& who);
  void cover(resident& who);
  void drop_uncovered(resident& who);
  void end_call(resident& who);
  void undo_call(resident& who, const actor_record& actor, const std::string& why);
  void add_replies(resident& who);
  /// False if it has to wait for a large value.
  bool report(resident& who);

  builtin_layer& job_;
  boost::unordered_flat_map<protocol::stay_id, std::unique_ptr<resident>> residents_;
  id_map<resident*> by_local_;
  id_map<resident*> by_step_;
  id_map<resident*> by_promise_;
  /// Those that may have `unsent` progress.
  std::vector<protocol::stay_id> dirty_;
};

struct durable_layer : builtin_layer {
  using builtin_layer::builtin_layer;
  reporter durable{*this};
};

} // namespace troupe::lineage
