#pragma once

#include "protocol/task.hpp"

namespace troupe::protocol {

/// Throws the public exception for a failure.
[[noreturn]] void raise(failure cause);

} // namespace troupe::protocol
