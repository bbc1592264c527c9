/// What a node is sent to bring an actor back: a checkpoint or the constructor, and the calls
/// since.
#pragma once

#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

/// Sends the constructor, or a checkpoint to restore, to the node that the actor is placed on.
void send_constructor(task_layer& job, const object_record& object);

/// Sends the next few megabytes of its `replay`, which the node answers with `replayed`. With
/// `saves`, the actor is saved after the last of them. Throws `paged_log::damaged`.
void send_logged_calls(task_layer& job, actor_record& actor, bool saves);

} // namespace troupe::lineage
