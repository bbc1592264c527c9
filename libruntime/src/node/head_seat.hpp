#pragma once

#include <filesystem>

#include "core/descriptor.hpp"
#include "storage/postgres_table.hpp"

namespace troupe::node {

/// The right to the head's state: a folder that this process has locked, and with a database its
/// lease. Each function throws `error`.
class head_seat {
public:
  /// A folder has this once a database has its state. It says which.
  static constexpr const char* database_note = "database";

  /// `database` is a URL, or empty for SQLite. Throws if another process has the folder, or if the
  /// state is in another place.
  head_seat(std::filesystem::path folder, std::string database,
            std::chrono::seconds lease_length = limits::node_silence);

  const std::filesystem::path& folder() const { return folder_; }
  /// Null for SQLite.
  storage::database_lease* lease() const { return lease_.get(); }
  /// Waits a moment for the lease, if there is one.
  head_seat& take();
  /// Call it with the lease held. Null for SQLite.
  std::unique_ptr<storage::postgres_database> open_database() const;

private:
  [[noreturn]] void refuse(const std::string& problem) const;

  std::filesystem::path folder_;
  std::string url_;
  descriptor lock_;
  /// As in the `database_note`.
  std::string noted_;
  std::shared_ptr<storage::database_lease> lease_;
};

/// False if another process has that folder of a head.
bool try_lock_folder(const descriptor& folder);
/// Writes the `database_note`.
void note_database(const std::filesystem::path& folder, const std::string& shown);

} // namespace troupe::node
