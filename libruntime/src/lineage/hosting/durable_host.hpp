#pragma once

#include "lineage/control/collector.hpp"

namespace troupe::lineage {

/// Makes ordinary actors of this job of the durable ones that an owner gives it, from what that has
/// stored, and gives them their calls.
class durable_host {
public:
  durable_host(actor_layer& job, collector& garbage) : job_(job), garbage_(garbage) {}

  void on(link_id from, protocol::host_group&& record);
  void on(link_id, protocol::adopt&& record);
  void on(link_id, protocol::delivered&& record);
  void on(link_id, protocol::progress_stored&& record);
  void on(link_id, protocol::revive&& record);
  void on(link_id, protocol::pause_actor&& record);
  void on(link_id, protocol::unload&& record);

  /// Whether work that descends from that step belongs to a stay that has ended.
  bool is_abandoned(object_id root) const { return abandoned_.contains(root); }
  /// Ends it with no sequel, and with no word to whoever it has called.
  void abort(task_id id);
  /// Call it with the work lists drained. True if they may now have more.
  bool admit_arrivals();
  void tick();
  void flush();

private:
  /// A stay that cannot begin until nothing is left of the one before it.
  struct arrival {
    protocol::adopt stored;
    std::vector<protocol::delivered> calls;
    instant since;
    bool pauses = false;
  };

  /// Erases what it can of that.
  bool has_remains(const std::string& address);
  std::string address_of(const protocol::adopt& record) const;
  void admit(protocol::adopt&& record, const std::string& obstacle = {});
  void restore_parts(resident& who);
  /// False if it cannot be.
  bool start_actor(resident& who);
  std::optional<segment> stored_segment(resident& who, function_id constructor);

  actor_layer& job_;
  collector& garbage_;
  std::optional<link_id> owner_;
  std::map<protocol::group_id, hosted_group> groups_;
  std::map<protocol::stay_id, arrival> arrivals_;
  /// By address: the actor and the steps of a stay that has ended, while any may have a record.
  std::map<std::string, std::vector<object_id>> remains_;
  id_set abandoned_;
};

} // namespace troupe::lineage
