/// Keeps the static initialisers, which every worker runs again, from emptying the driver's files.
///
/// The program's calls of `open` and `fopen` come here. While a worker or a detached actor's
/// driver is starting, one that would truncate an existing file, or make one again that it takes
/// for removed, is given a scratch file instead.
#pragma once

namespace troupe::worker {

/// Call in place of `main`, or just before it. What was written to a scratch file is dropped, as
/// the driver has written the same, and what follows goes to the real one.
void end_initialisers();

} // namespace troupe::worker
