#pragma once

#include "sim/referee.hpp"

namespace sim {

/// A `main` that is run again when its driver dies. It uses streams, promises, timers, `once` and
/// an entity, each of which must count once, and must tell every run the same.
void run_errands(dice choice, bool has_cluster, const allowance& faults, hindsight& earlier,
                 std::string& awaiting);

} // namespace sim
