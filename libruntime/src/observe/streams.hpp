#pragma once

namespace troupe::observe {

/// Writes out what `std::cout` and `std::clog` hold, as they do once they are not synchronised with
/// stdio. It costs next to nothing if they hold nothing.
void flush_unsynced_streams();

/// Makes `sync_with_stdio(false)` do nothing. A worker's tasks and actors print from several
/// threads, which only synchronised streams allow.
void keep_streams_in_sync();

} // namespace troupe::observe
