/// The sources that read files.
#pragma once

#include "data/recipe.hpp"

namespace troupe::data {

/// The files that a source's patterns match on this host, in the order of the patterns and then of
/// their names. Throws `failed`, naming the pattern or the file.
std::vector<listed_file> list_files(const step& source);

/// The lines or records that start from byte `from` to before byte `to` of a source's files, taken
/// as one. The source must outlive it.
detail::cursor_ptr open_files(const step& source, std::uint64_t from, std::uint64_t to);

} // namespace troupe::data
