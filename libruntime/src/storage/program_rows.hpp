/// Programs as rows, for a backup, a database or another node. The key of each is a file's path
/// within a folder of programs, a zero byte, and the number of a piece of 16 MiB.
#pragma once

#include <filesystem>
#include <map>

#include "core/descriptor.hpp"
#include "storage/table.hpp"

namespace troupe::storage {

/// Some programs' files, which it can read even once they have been removed.
class program_rows {
public:
  /// Those under `folder / program`. Throws `error`.
  explicit program_rows(const std::filesystem::path& folder, const std::string& program = {});

  void read_all(const table::visitor& visit) const;

private:
  /// By their paths.
  std::map<std::string, mapping> files_;
};

/// Writes one such row into a folder of programs, with no sync. Throws `error`, or
/// `codec::malformed`.
void write_program_row(const std::filesystem::path& folder, std::string_view key,
                       std::string_view bytes);

/// Makes `folder / program` from the rows that `source` gives, whole or not at all. Throws `error`.
void unpack_program(const std::filesystem::path& folder, const std::string& program,
                    const row_source& source);

} // namespace troupe::storage
