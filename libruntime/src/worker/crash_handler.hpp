#pragma once

#include "protocol/worker_setup.hpp"

namespace troupe::worker {

/// Has a fatal signal, or a call of `exit`, note its culprit and stack in `page`. Signals that the
/// program's static initialisers have claimed, as a sanitiser's do, are left to them.
void install_crash_handler(protocol::blame_page& page);

/// Gives the calling thread a second stack, so that its overflow can be reported too.
void prepare_thread_for_crashes();

/// From now on a call of `exit` is no crash, and runs the static destructors.
void allow_exit();

/// Ends this process, and all that its tasks have started.
[[noreturn]] void end_process_group();

} // namespace troupe::worker
