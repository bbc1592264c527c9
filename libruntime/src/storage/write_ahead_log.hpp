#pragma once

#include "storage/commit_mark.hpp"
#include "storage/disk_reserve.hpp"
#include "storage/sqlite_connection.hpp"

namespace troupe::storage {

/// The log through which one process writes an SQLite file: the count of its commits, when it goes
/// into the file, and the room that both need. It must outlast that process's connection.
class write_ahead_log {
public:
  explicit write_ahead_log(const std::filesystem::path& file) : mark_(file), reserve_(file) {}

  const disk_reserve& reserve() const { return reserve_; }
  /// What to say if the file has lost its last commits, or nothing. It changes nothing.
  std::string loss_in(sqlite_connection& sqlite);
  void open(sqlite_connection& sqlite);
  /// Comes last in each transaction, and `committed` after that.
  void count(sqlite_connection& sqlite) const;
  void committed(sqlite_connection& sqlite);
  /// Empties it, and shrinks the file in steps that fit the reserve if need be.
  void make_room(sqlite_connection& sqlite);
  void close(sqlite_connection& sqlite);

private:
  commit_mark mark_;
  disk_reserve reserve_;
  /// Zero until it is open.
  std::uint64_t page_bytes_ = 0;
  std::int64_t commits_ = 0;
};

} // namespace troupe::storage
