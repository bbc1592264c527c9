#pragma once

#include <filesystem>

#include "storage/table.hpp"

namespace troupe::durable {

constexpr storage::table_kind programs_table{"programs", 1, "durable actors' programs"};

/// The programs of durable actors, in a folder on the head under their hashes. With a database,
/// that is only a copy of what its table has. Thread-safe.
class program_archive {
public:
  /// Makes the folder, and copies into it what it lacks of `rows`, if that is given. Throws
  /// `error`.
  program_archive(std::filesystem::path folder, std::unique_ptr<storage::table> rows);

  const std::filesystem::path& folder() const { return folder_; }
  /// Has `store` copy that program. Gives why that would fail, or nothing.
  std::string keep(const std::filesystem::path& program);
  /// These two wait for the disk, and must not run at once. The first throws `error`.
  void store();
  void keep_only(const std::set<std::string>& hashes);
  /// Why `store` has last failed, or nothing.
  std::string trouble() const;

private:
  void copy_in(const std::filesystem::path& program);

  std::filesystem::path folder_;
  /// A program's last row to be written has its bare hash for a key.
  std::unique_ptr<storage::table> rows_;
  mutable std::mutex mutex_;
  std::set<std::filesystem::path> to_keep_;
  std::string failure_;
};

/// Writes the programs of a folder, or only that one, as such a table has them.
void write_programs(storage::table& rows, const std::filesystem::path& folder,
                    const std::string& only = {});

} // namespace troupe::durable
