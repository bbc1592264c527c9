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

  /// How much more may be used before the node must end a worker itself. Nothing if the kernel
  /// would do as well: it does not under `memory.oom.group`, where it kills the node too, nor past
  /// `memory.high`, where it slows every process down.
  std::optional<std::uint64_t> headroom() const;

  /// How many processes of this cgroup, or else of the machine, the kernel has killed for memory.
  std::optional<std::uint64_t> kills() const;

private:
  struct group {
    std::filesystem::path folder;
    /// The lesser of its two, if it has both.
    std::uint64_t limit;
    /// That is its `memory.high`.
    bool is_soft;
  };

  /// Without the page cache, unless it is at most `plenty` even with that.
  std::uint64_t used_by(const group& each, std::uint64_t plenty) const;
  std::uint64_t used_by_machine() const;

  std::filesystem::path proc_;
  bool unified_ = true;
  bool dies_as_one_ = false;
  std::uint64_t machine_bytes_;
  /// The file that counts kills.
  std::filesystem::path kills_;
  /// Those that have a limit below the machine's memory.
  std::vector<group> groups_;
};

/// The resident memory that a process shares with no other.
std::uint64_t private_memory_of(int pid);

/// How much more this process may map, under `ulimit -v`.
std::uint64_t address_space_left();

/// Has the kernel kill this process before its node or driver, when memory runs out.
void volunteer_for_memory_kills();

} // namespace troupe
