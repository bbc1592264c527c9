#pragma once

#include "storage/table.hpp"

namespace troupe::durable {

/// Rewrites any rows of version 1, in one commit. Throws `error`, and then has changed nothing.
void migrate(storage::table& state);

} // namespace troupe::durable
