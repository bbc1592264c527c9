/// A program that knows nothing of its name may go on after its runtime, as to write its answer. So
/// its records go only as it exits, and only if all of its runtimes have finished.
#pragma once

#include <functional>

namespace troupe::node {

void note_unfinished_runtime();
/// One of those has finished. `discard` must not throw.
void discard_at_exit(std::function<void()> discard);

/// So that no answer is lost together with the record that could give it again.
void flush_standard_output();

} // namespace troupe::node
