#pragma once

namespace troupe::observe {

/// Writes out what `std::cout` and `std::clog` hold, as they do once they are not synchronised with
/// stdio. It costs next to nothing if they hold nothing.
void flush_unsynced_streams();

} // namespace troupe::observe
