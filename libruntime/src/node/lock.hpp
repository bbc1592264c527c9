/// The file that a node keeps locked while it runs.
#pragma once

#include <optional>

#include "config/cluster.hpp"
#include "core/descriptor.hpp"

namespace troupe::node {

/// Locks a file, which it makes if need be, and leaves the note in it. Gives no descriptor if
/// another process has it. Throws `error`.
descriptor try_lock(const std::filesystem::path& path, const std::string& note);
/// Not for the holder itself, which would lose the lock.
std::string note_in_lock(const std::filesystem::path& path);
std::optional<int> holder_of_lock(const std::filesystem::path& path);

/// Throws `error` if the node is running.
descriptor take_lock(const config::cluster& cluster, const config::node& self);

/// The config file of the node that last took the lock. Empty if it had none.
std::filesystem::path started_from(const config::cluster& cluster, const config::node& node);

/// The process that runs that node on this host, if any. The kernel says who holds the node's lock
/// file, so this never names a stranger that has been given a dead node's pid.
std::optional<int> running_pid(const config::cluster& cluster, const config::node& node);

} // namespace troupe::node
