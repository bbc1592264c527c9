/// A backup is one SQLite file with the table of the head's own. The key of each row is the name of
/// a table's file, a zero byte and its key there, or else "programs", a zero byte and the key of a
/// program's row. The row that has a file's bare name gives its format's version.
#pragma once

#include "node/head_files.hpp"
#include "storage/program_rows.hpp"

namespace troupe::node {

/// All that the head has stored, as of one moment. The head goes on while it is read.
class snapshot {
public:
  /// This and all below throw `error`.
  explicit snapshot(head_files& files);

  void read_all(const storage::table::visitor& visit) const;

private:
  /// With their earlier versions.
  std::vector<std::pair<std::unique_ptr<storage::table>, std::optional<int>>> tables_;
  std::optional<storage::program_rows> programs_;
};

/// The file appears whole or not at all, and only its owner can read it. It replaces none.
void write_backup(const storage::row_source& rows, const std::filesystem::path& file);

/// Where the state is that a backup has replaced.
struct set_aside {
  std::optional<std::filesystem::path> folder{};
  /// What has been added to the names of the database's tables.
  std::string table_suffix{};
};

/// Makes the head's folder anew, and its tables in the `database`, unless that is empty.
set_aside restore_backup(const std::filesystem::path& file, const std::filesystem::path& folder,
                         const std::string& database);

} // namespace troupe::node
