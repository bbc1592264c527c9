#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace troupe {

/// Reads how much memory this process's machine has, and each cgroup around it, of either version.
class memory_gauge {
public:
  /// `root` holds `proc` and `sys`.
  explicit memory_gauge(const std::filesystem::path& root = "/");

  /// The least of the machine's memory and the cgroups' limits.
  std::uint64_t limit() const;

  /// Whether any of them has less than a tenth left, and less than 2 GiB. The page cache counts as
  /// free.
  bool is_short() const;

  /// How many processes of this cgroup, or else of the machine, the kernel has killed for memory.
  std::optional<std::uint64_t> kills() const;

private:
  struct group {
    std::filesystem::path folder;
    std::uint64_t limit;
  };

  std::filesystem::path proc_;
  bool unified_ = true;
  std::uint64_t machine_bytes_;
  /// The file that counts kills.
  std::filesystem::path kills_;
  /// Those that have a limit below the machine's memory.
  std::vector<group> groups_;
};

/// Has the kernel kill this process before its node or driver, when memory runs out.
void volunteer_for_memory_kills();

} // namespace troupe
