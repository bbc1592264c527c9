/// A table in an SQLite file, as `state(key, value, checksum)`. The file's `user_version` is the
/// format's version. Each service's `formats.hpp` says what its keys hold.
#pragma once

#include <filesystem>

#include "storage/table.hpp"

namespace troupe::storage {

enum class file_use : std::uint8_t {
  /// This process has it to itself, and writes through a write-ahead log.
  head,
  /// The same, for a program that runs alone.
  lone_program,
  /// Another process may be writing it.
  reader,
  /// It is one file, with no log beside it.
  backup,
};

/// Makes the file if there is none, unless for a reader. Throws `error` if it is damaged, or from a
/// later release, and then leaves it as it is. One of an earlier format gets this one's version
/// with its first commit. Messages call it `name`, if that is given.
std::unique_ptr<table> open_sqlite(const std::filesystem::path& file, table_kind kind,
                                   file_use use = file_use::head,
                                   const std::filesystem::path& name = {});

} // namespace troupe::storage
