/// A program as nodes and the head keep it: a folder with its executable, and its libraries in
/// `lib`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/libraries.hpp"
#include "core/process.hpp"

namespace troupe {

struct program_files {
  std::filesystem::path executable;
  /// Empty if the loader is to find them by itself.
  std::filesystem::path libraries{};
  /// In that case, what `fingerprint_of_libraries` must then give. Otherwise zero.
  std::uint64_t fingerprint = 0;
};

/// The head's state of version 1 has a bare executable in place of the folder.
program_files files_in(const std::filesystem::path& folder);

/// Has the plan run that program. Keep the result until the process has started.
descriptor aim_at(process_plan& plan, const program_files& program);

/// Makes `folder`, whole or not at all, with hard links to the files where it can and otherwise
/// with copies. They have reached the disk on return. Throws `std::filesystem::filesystem_error`.
void assemble_program(const std::filesystem::path& folder, const std::filesystem::path& executable,
                      const std::vector<library>& libraries);

/// The same, from another such folder.
void copy_program(const std::filesystem::path& from, const std::filesystem::path& folder);

} // namespace troupe
