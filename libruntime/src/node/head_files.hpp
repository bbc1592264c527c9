#pragma once

#include <array>

#include "core/descriptor.hpp"
#include "durable/program_archive.hpp"
#include "storage/postgres_table.hpp"

namespace troupe::node {

/// What the head has stored, but for jobs' histories: in its folder, or in a database.
class head_files {
public:
  /// In the order of `all`.
  static const std::array<storage::table_kind, 3> kinds;
  /// The name of its SQLite file, and of its part of a backup.
  static std::string file_of(const storage::table_kind& kind) {
    return std::string(kind.name) + ".db";
  }
  /// A folder has this once a database has its state. It says which.
  static constexpr const char* database_note = "database";

  /// `database` is a URL, or empty for SQLite. Makes the tables that are missing. Throws `error`,
  /// as it does if another process has them, or if the state is in another place.
  head_files(const std::filesystem::path& folder, const std::string& database);

private:
  std::unique_ptr<storage::table> open(const storage::table_kind& kind);

  std::filesystem::path folder_;
  descriptor lock_;
  std::unique_ptr<storage::postgres_database> database_;

public:
  const std::unique_ptr<storage::table> actors;
  const std::unique_ptr<storage::table> coordination;
  const std::unique_ptr<storage::table> data;
  durable::program_archive programs;

  std::array<storage::table*, 3> all() { return {actors.get(), coordination.get(), data.get()}; }
  /// Empty for SQLite. It has no password.
  std::string database() const { return database_ ? database_->shown() : ""; }
};

/// False if another process has that folder of a head.
bool try_lock_folder(const descriptor& folder);

/// Writes the `database_note`. Throws `error`.
void note_database(const std::filesystem::path& folder, const std::string& shown);

} // namespace troupe::node
