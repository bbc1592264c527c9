/// How a head steps down. Its process becomes a new run of the same program, as that closes every
/// link at once, whatever any thread is waiting for.
#pragma once

#include "core/process.hpp"

namespace troupe::node {

/// Those are the variables that it was started with.
[[noreturn]] void restart_process(const variable_map& variables);
/// Waits for the children of an earlier run, which end as they lose their links. Call it before any
/// other is started.
void reap_earlier_children();

} // namespace troupe::node
