#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// In the driver that the head has started for a detached actor: makes that an ordinary actor of
/// this job, from what the head has stored, and gives it the calls that the head delivers.
class adopted_actor {
public:
  adopted_actor(actor_layer& job, protocol::adopt&& record);
  void deliver(protocol::delivered&& record);
  void pause();

private:
  /// Position zero is the constructor's.
  std::shared_ptr<task_record> make_task(std::uint64_t position, protocol::portable_call&& call,
                                         function_id function);
  /// The error for a method that this program lacks.
  protocol::failure missing(protocol::failure_kind kind, const protocol::portable_call& call) const;

  actor_layer& job_;
  actor_id id_;
  id_source argument_ids_;
  function_id constructor_;
};

} // namespace troupe::lineage
