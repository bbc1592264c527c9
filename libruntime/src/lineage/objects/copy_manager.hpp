#pragma once

#include "lineage/objects/broadcast_tree.hpp"
#include "lineage/objects/object_directory.hpp"

namespace troupe::lineage {

/// Where the copies of stored objects are. It has the driver replicate those that must not be lost,
/// and asks for a lost one to be rebuilt once somebody needs it.
class copy_manager {
public:
  copy_manager(job_context& job, object_directory& objects) : job_(job), objects_(objects) {}

  // Work lists, which the tracker drains.
  std::vector<object_id> to_rebuild;
  /// Actors whose logs may be cut, as one of their products no longer needs a replay.
  std::vector<actor_id> logs_to_trim;
  /// Lost objects that readers wait for, and since when.
  std::deque<std::pair<object_id, instant>> sought;

  bool is_on_driver(const object_record& object) const;
  /// Whether it needs no lineage, as the driver has a copy that is never lost. In a resumable job,
  /// that is a copy which the job's record takes.
  bool is_safe(const object_record& object) const {
    return is_on_driver(object) && !(job_.gate.is_resumable && object.can_be_rebuilt());
  }

  void add(node_index node, object_id id, protocol::copy_serial serial);
  /// As `add`, but drops the copy if a rerun has made a value other than the first.
  void offer(node_index node, object_id id, protocol::copy_serial serial, std::uint64_t digest);
  void on(node_index from, const protocol::locate& record);
  void on(node_index from, const protocol::not_copied& record);
  void on(node_index from, const protocol::object_read& record);
  /// Counts the driver's copy of `replica`, which has the same bytes, as one of the object too.
  void add_replica(object_record& object, object_id replica);
  /// Drops the copies that a dormant object can do without.
  void shed(object_record& dormant);
  /// Drops all copies of an object that is about to be erased.
  void forget(object_record& object);

  /// Sends no further reader to a node that is lost.
  void forget_pulls(node_index lost);

  /// Makes it safe, for which the driver may have to fetch a copy. `by` hears why that failed, or
  /// null.
  void replicate(object_record& object);
  /// True if it exists only on nodes that can be lost, with no sure way to make it again.
  bool replicate_if_exposed(object_record& object);
  void replicate(const requester<protocol::value_ptr>& by, object_id id);

  void request_rebuild(object_record& lost);
  /// `why` continues a sentence about the loss, unless it is itself the loss of something.
  void give_up(object_record& lost, const protocol::failure& why);

  /// A node that has failed to pull a copy is answered after a pause, or with `all` at once.
  void answer_retries(bool all);
  void release_spares();

private:
  struct retry {
    link_id node;
    protocol::locate asked;
    instant due;
  };

  struct spare {
    object_id id;
    instant since;
    std::uint64_t bytes;
  };

  /// Whether it could be made again, whichever nodes were lost.
  bool is_well_founded(const object_record& object) const;
  void note_read(object_record& object);
  void send_location(node_index to, const protocol::locate& asked);
  void update_tree(object_id id, void (broadcast_tree::*event)(node_index), node_index node);
  void end_replication(object_record& object, const protocol::value_ptr& problem);
  void end_rebuild(object_record& object);
  /// Writes the start or the end of a rebuild into the history.
  void record_rebuild(const object_record& object);

  job_context& job_;
  object_directory& objects_;
  std::vector<retry> retries_;
  id_map<broadcast_tree> trees_;
  std::map<object_id, std::vector<requester<protocol::value_ptr>>> awaiting_replicas_;
  /// Rebuilt objects that stay pinned for a while, as the next rebuild often needs the same inputs.
  std::deque<spare> spares_;
  std::uint64_t spare_bytes_ = 0;
};

struct object_layer : job_context {
  using job_context::job_context;
  object_directory objects{*this};
  copy_manager copies{*this, objects};
};

} // namespace troupe::lineage
