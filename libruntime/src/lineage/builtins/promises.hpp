#pragma once

#include "lineage/builtins/deferrals.hpp"

namespace troupe::lineage {

/// Refs that take their outcome from elsewhere: from a promise's holder, or from another ref.
class promises {
public:
  promises(task_layer& job, deferrals& waits) : job_(job), waits_(waits) {}

  /// Carries out a `fulfil` or a `reject`, unless another has come first.
  void set(const protocol::task_spec& setting);
  /// The last holder of its key has gone.
  void abandon(task_id promise);
  /// Gives it the outcome of its source, or has it wait for that.
  void advance(object_record& object);
  /// What it is to take its outcome from, as far as is known. Null for a promise that is not set.
  object_record* source_of(const protocol::task_spec& spec) const;

private:
  object_record* find_unset(task_id promise) const;
  void pass_on(object_record& object, protocol::value_ptr outcome);

  task_layer& job_;
  deferrals& waits_;
};

} // namespace troupe::lineage
