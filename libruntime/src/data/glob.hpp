#pragma once

#include <string>
#include <vector>

#include "data/recipe.hpp"

namespace troupe::data {

/// The files that a path or a glob means on this host, each once and in the order of their names.
/// `**` stands for any number of folders, and a folder for the files in it, at every depth. Names
/// that start with a dot are left out unless the pattern spells the dot. Throws `failed` if there
/// is none, or if a folder that might hold one cannot be read.
std::vector<std::string> matches_of(const file_pattern& pattern);

/// Throws `failed`, with the cause that `errno` has.
[[noreturn]] void refuse_file(const std::string& path);

} // namespace troupe::data
