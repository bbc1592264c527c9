/// The head's state in an SQLite file. Its `user_version` is the format's version, and its one
/// table is `state(key, value, checksum)`. Each service's `formats.hpp` says what its keys hold.
#pragma once

#include <filesystem>
#include <memory>

#include "head/storage.hpp"

namespace troupe::head {

/// Which of the head's files it is.
struct file_kind {
  int format_version;
  /// What would be lost with it, such as "detached actors".
  const char* contents;
  bool is_backup = false;
};

/// Makes the file if there is none. Throws `error` if it is damaged, or from a later release, and
/// then leaves it as it is. One of an earlier format gets this one's version with its first commit.
/// Messages call it `name`, if that is given.
std::unique_ptr<storage> open_sqlite(const std::filesystem::path& file, file_kind kind,
                                     const std::filesystem::path& name = {});

} // namespace troupe::head
