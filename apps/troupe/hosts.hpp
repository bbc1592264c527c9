/// Hostfiles and lists of hosts, as the verbs take them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "config/hostfile.hpp"

namespace troupe::cli {

struct host_flags {
  std::optional<std::string> hostfile;
  std::optional<std::string> list;
};

/// Nothing if neither flag is given.
std::optional<config::host_list> hosts_in(const host_flags& flags);

/// The nodes that the list means, by their names, their addresses or their ssh destinations. Throws
/// `error` for a host that is none of them, or several.
std::vector<host> match_hosts(const config::host_list& wanted,
                              const std::vector<config::node>& nodes);

/// Writes a config with a node on each host, unless the file has that already. Throws `error` if it
/// has anything else.
void write_config_for(const config::host_list& wanted, int port, const std::filesystem::path& file);

} // namespace troupe::cli
