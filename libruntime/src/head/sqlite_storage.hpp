/// The head's state in an SQLite file. Its `user_version` is the format's version, and its one
/// table is `state(key, value, checksum)`. `formats.hpp` says what the keys hold.
#pragma once

#include <filesystem>
#include <memory>

#include "head/storage.hpp"

namespace troupe::head {

/// Makes the file if there is none. Throws `error` if it is damaged, or from a later release, and
/// then leaves it as it is.
std::unique_ptr<storage> open_sqlite(const std::filesystem::path& file);

} // namespace troupe::head
