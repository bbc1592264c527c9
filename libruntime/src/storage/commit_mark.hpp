#pragma once

#include <filesystem>

#include "core/descriptor.hpp"

namespace troupe::storage {

/// The number of an SQLite file's last commit, kept in a file beside it. SQLite drops the damaged
/// tail of its write-ahead log in silence, and with it what was acknowledged. The database then has
/// a lower number than this.
///
/// It is written after each commit and never synced, so it may be behind, but is never ahead.
class commit_mark {
public:
  explicit commit_mark(const std::filesystem::path& database)
      : path_(database.native() + "-mark") {}

  const std::filesystem::path& path() const { return path_; }
  /// Zero if there is none.
  std::int64_t read() const;
  void write(std::int64_t commits);
  /// For when the log has gone into the database.
  void remove();

private:
  std::filesystem::path path_;
  descriptor file_;
};

} // namespace troupe::storage
