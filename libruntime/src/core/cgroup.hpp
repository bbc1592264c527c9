/// Reads the kernel's files about this process's cgroups, of either version.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

struct cgroups {
  /// Whether they are of cgroup version 2.
  bool unified;
  /// The outermost first. A container may be told its whole path, yet see its own group at the top,
  /// so some may not exist.
  std::vector<std::filesystem::path> folders;
};

/// The cgroups that contain this process, for one controller. `root` holds `proc` and `sys`.
cgroups cgroups_of(const std::filesystem::path& root, std::string_view controller);

/// Empty if it cannot be read.
std::string text_of(const std::filesystem::path& path);

/// The number after `key` at the start of a line, as in the kernel's files of statistics.
std::optional<std::uint64_t> figure_in(std::string_view text, std::string_view key);

/// The path for a controller in the text of /proc/self/cgroup. That of version 2 has no name.
std::optional<std::string> cgroup_in(std::string_view text, std::string_view controller);

} // namespace troupe
