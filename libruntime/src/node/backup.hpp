/// A backup is one SQLite file with the table of the head's own. The key of each row is the name of
/// a database, a zero byte and its key there, or else "programs", a file's path and the number of a
/// piece of 16 MiB, with zero bytes between. The row that has a database's bare name gives its
/// format's version.
#pragma once

#include "net/stream.hpp"
#include "node/head_files.hpp"

namespace troupe::node {

struct snapshot {
  std::vector<head::change> rows;
  /// By their paths within `programs`. A mapping outlasts its file.
  std::map<std::string, mapping> programs;

  void read_all(const head::storage::visitor& visit) const;
};

/// Gives each row of a backup to its argument.
using row_source = std::function<void(const head::storage::visitor&)>;

/// All of it as of one moment. Commits wait meanwhile. All of these throw `error`.
snapshot take_snapshot(head_files& files);

void send_snapshot(net::stream& to, const snapshot& all);
void receive_snapshot(net::stream& from, const head::storage::visitor& visit);

/// The file appears whole or not at all, and only its owner can read it. It replaces none.
void write_backup(const row_source& rows, const std::filesystem::path& file);

/// Makes the head's folder anew. Gives where any earlier one now is.
std::optional<std::filesystem::path> restore_backup(const std::filesystem::path& file,
                                                    const std::filesystem::path& folder);

} // namespace troupe::node
