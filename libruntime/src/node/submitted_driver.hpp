#pragma once

#include <cstdint>

namespace troupe::node {

/// Marks the driver of a submitted job. It holds its `attempt_id`, a space, and its node's pid.
constexpr const char* submitted_variable = "TROUPE_SUBMITTED";

/// Call it before `main`. If this process is such a driver, it will end with its node.
void note_if_submitted();
/// Zero in any other process.
std::int64_t submitted_attempt();

} // namespace troupe::node
