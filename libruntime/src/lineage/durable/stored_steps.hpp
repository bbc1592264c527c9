/// A durable actor's steps, to and from the form in which they are stored.
#pragma once

#include "lineage/builtins/builtin_router.hpp"
#include "protocol/durable_parts.hpp"

namespace troupe::lineage {

/// As `digest_of`, but the same in every executable. The step is left as it was.
std::uint64_t lasting_digest(protocol::code_cache& code, protocol::task_spec& step);

/// Whether another process could take it up from its spec alone, if it had the objects that it
/// names. An ordinary actor, a slot or a stream ends with the job.
bool is_portable(const protocol::task_spec& step);

/// Of an object's task, which `is_portable`. `due` is the one that it had when it was last stored.
protocol::stored_task stored_task_of(const builtin_layer& job, const object_record& object,
                                     protocol::wall_time due);

/// Gives a record to a step that has `contents` or a `task`. That is not yet started.
object_record& restore_step(builtin_layer& job, const protocol::stored_step& stored);

/// A value that may leave the job, with the bytes of a stored one. Null while the driver is taking
/// a copy of that. Throws `error`, whose text continues a sentence about the value.
protocol::value_ptr portable_value(object_layer& job, object_record& settled);

} // namespace troupe::lineage
