#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace troupe {

/// The cores that this process may use, within its affinity mask and its cgroups' quotas. `root`
/// holds `proc` and `sys`.
int usable_cores(const std::filesystem::path& root = "/");

/// The default size of a node's store: 30% of the machine's memory, of its container's, or of what
/// `ulimit -v` leaves.
std::uint64_t default_store_bytes();

std::string host_name();

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

} // namespace troupe
