#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// Gives the tracker's records their stored forms, with the work lists drained. Those leave out all
/// that would go with a lost node, and all that can be counted again.
class record_encoder {
public:
  /// What their logs have gained goes to `streams`.
  record_encoder(actor_layer& job, stream_table& streams) : job_(job), streams_(streams) {}

  /// Without its `bytes`.
  stored_object encode(object_record& object);
  stored_work encode(const task_record& task);

private:
  stored_actor encode(actor_record& actor);

  actor_layer& job_;
  stream_table& streams_;
};

} // namespace troupe::lineage
