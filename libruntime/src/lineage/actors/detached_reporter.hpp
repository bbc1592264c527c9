#pragma once

#include "lineage/objects/copy_manager.hpp"

namespace troupe::lineage {

/// In the driver that the head has started for a detached actor, which is an ordinary actor of that
/// job: tells the head all that it takes to bring the actor back. In any other driver it is idle.
class detached_reporter {
public:
  explicit detached_reporter(object_layer& job) : job_(job) {}

  /// The head has told it to pause, so its present incarnation is its last in this driver.
  bool pauses = false;

  void begin(const protocol::adopt& record);
  /// Whether that is the detached actor.
  bool covers(actor_id id) const { return id == actor_; }
  std::optional<actor_id> actor() const { return actor_; }
  /// The head knows that it has been constructed.
  bool was_constructed() const { return constructed_; }
  /// Its results must wait for a checkpoint.
  bool needs_save() const { return unsaved_; }
  /// A restart of the head would have it repeat its own requests, so their receipts must stay.
  bool needs_receipts() const;

  void serving(const actor_record& actor);
  void exiting(const actor_record& actor) { exited_ = actor.plan().restarts != restart::permanent; }
  void observed(const protocol::observed& seen) { observations_.push_back(seen); }
  /// Call before each request to the head, which may rest on what the actor has observed.
  void send_observations();
  void answer(protocol::call_result result) { news_.results.push_back(std::move(result)); }
  void call_ended(object_record& call);
  void save_follows();
  void saved(const actor_record& actor, const protocol::checkpointed& record);
  void died(const actor_record& actor);
  void paused();
  /// Sends the last report, after which the head ends this process.
  void end(protocol::sequel then, const protocol::failure& cause);
  void flush();

private:
  object_layer& job_;
  /// The detached actor's id within this job.
  std::optional<actor_id> actor_;
  /// What the head has yet to be told.
  protocol::progress news_;
  /// What it has observed since its last checkpoint or request.
  std::vector<protocol::observed> observations_;
  bool keeps_state_ = false;
  bool unsaved_ = false;
  bool constructed_ = false;
  /// It has come to serve, and the head has yet to hear of that.
  bool newly_serving_ = false;
  /// It has ended for good by calling `exit_actor()`.
  bool exited_ = false;
};

} // namespace troupe::lineage
