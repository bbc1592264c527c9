#pragma once

#include <atomic>
#include <filesystem>

#include "core/descriptor.hpp"

namespace troupe::storage {

/// Blocks that an SQLite file and its write-ahead log own beyond their ends. When others fill the
/// disk, the writes that are under way still fit, and so do those that erase.
class disk_reserve {
public:
  static constexpr std::uint64_t bytes_each = std::uint64_t{1} << 20U;

  /// Keep it until the file's connection has closed, as closing any descriptor drops SQLite's
  /// locks.
  explicit disk_reserve(const std::filesystem::path& file);

  /// Takes what it can. `unused` is the size of the file's free pages.
  void top_up(std::uint64_t unused);
  /// That much of the log has yet to go into the file. Both reserves grow with it.
  void set_logged(std::uint64_t bytes);
  /// Whether the file's disk has room for that much, in the file and in its log. Thread-safe.
  bool fits(std::uint64_t bytes) const;
  /// Whether the file can hardly grow, whatever its free pages would still take. Thread-safe.
  bool is_full() const;

private:
  void reserve(std::uint64_t bytes);

  descriptor file_;
  std::uint64_t reserved_ = 0;
  std::filesystem::path log_;
  std::atomic<std::uint64_t> unused_ = 0;
  std::atomic<std::uint64_t> logged_ = 0;
};

} // namespace troupe::storage
