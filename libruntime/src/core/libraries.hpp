/// The shared libraries that a program is made of.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/descriptor.hpp"

namespace troupe {

/// Whether a library of that name must be the host's own: the C library and its loader, which go
/// together, a GPU's driver, which goes with the kernel, and those in TROUPE_HOST_LIBRARIES.
bool belongs_to_host(std::string_view name);

struct library {
  /// As the loader looks for it.
  std::string name;
  /// It leads to the file that was loaded, even once another has taken that one's place.
  std::filesystem::path file;
};

/// Call before `main`. It keeps this process's libraries open from then on.
void hold_libraries();

/// The libraries that were loaded before `main`, except the host's. Throws `error` if one has been
/// replaced, and the program has closed its descriptor.
std::vector<library> own_libraries();

/// Equal in two processes of one host only if they have loaded the same files. Never zero.
std::uint64_t fingerprint_of_libraries();

/// The libraries that the loader finds for another program. Throws `error` if it lacks one.
std::vector<library> libraries_of(const std::filesystem::path& program);

/// Opens a program or a library. If it names folders or paths that the loader would prefer to
/// LD_LIBRARY_PATH, this is a copy that does not. Throws `error`.
descriptor open_relocatable(const std::filesystem::path& file);

} // namespace troupe
