#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace troupe {

/// The cores that this process may use, within its affinity mask and its container's quota.
int usable_cores();

/// The default size of a node's store: 30% of the machine's memory, or of its container's.
std::uint64_t default_store_bytes();

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

} // namespace troupe
