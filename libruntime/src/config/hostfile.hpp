/// Open MPI's hostfiles, and its lists of hosts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::config {

struct listed_host {
  std::string name{};
  /// For ssh. Empty and zero if they are not given.
  std::string user{};
  int port = 0;
  /// Unset for as many as it has cores.
  std::optional<int> slots{};
  std::optional<int> max_slots{};

  friend bool operator==(const listed_host&, const listed_host&) = default;
};

struct host_list {
  /// Each once, in the order first named, and none that is excluded.
  std::vector<listed_host> hosts{};
  std::vector<std::string> excluded{};
};

/// The host's name with '_' in place of the ':' and '%' of an IPv6 address.
std::string node_name_for(std::string host);

/// These throw `error`, with one line that names the place and the cause.
host_list load_hostfile(const std::filesystem::path& file);
host_list parse_hostfile(std::string_view text, const std::filesystem::path& file);
/// Such as "a:2,b".
host_list parse_host_list(std::string_view text);

/// The hosts of `list`, with their own counts, and what else `file` says of them. Throws `error`
/// for one that the file does not offer.
host_list narrow(const host_list& file, const host_list& list);

} // namespace troupe::config
