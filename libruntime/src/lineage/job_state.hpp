#pragma once

#include "lineage/control/collector.hpp"
#include "lineage/control/deadlock_detector.hpp"
#include "lineage/control/job_shutdown.hpp"
#include "lineage/control/slot_objects.hpp"
#include "lineage/control/work_router.hpp"
#include "lineage/hosting/durable_requests.hpp"
#include "lineage/inspection/surveys.hpp"
#include "lineage/resume/record_writer.hpp"

namespace troupe::lineage {

/// All of the tracker's layers. No part calls one above it: it leaves that on a work list, which
/// also keeps a long chain of dependants off the stack.
class job_state : public actor_layer {
public:
  using actor_layer::actor_layer;

  surveys rounds{*this};
  work_router work{*this};
  slot_objects slot_refs{*this};
  collector garbage{*this};
  durable_host host{*this, garbage};
  durable_requests requests{*this, host};
  deadlock_detector deadlocks{*this};
  std::optional<job_shutdown> shutdown;
  /// Set once a resumable job has taken up its record.
  std::optional<record_writer> record;

  /// Drains the work lists. Nothing is freed until the others are empty.
  void propagate();
  /// Hands a child that has been submitted to the part that runs its kind.
  void start(object_record& object);
  /// For a call that waits for no time or trigger.
  void order_call(object_record& call);

private:
  void collect(object_record& object);
};

} // namespace troupe::lineage
