#pragma once

namespace troupe::worker {

/// Makes `sync_with_stdio(false)` do nothing. A worker's tasks and actors print from several
/// threads, which only synchronised streams allow.
void keep_streams_in_sync();

} // namespace troupe::worker
