#include "core/program_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <sstream>

#include <fcntl.h>

#include "core/ids.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr const char* executable_name = "program";
constexpr const char* libraries_name = "lib";

void sync(const fs::path& path) {
  if (!sync_path(path))
    throw fs::filesystem_error("cannot write", path, {errno, std::generic_category()});
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  std::error_code unlinked;
  fs::create_hard_link(from, to, unlinked);
  if (unlinked && fs::copy_file(from, to))
    sync(to);
}

/// Strips the folders from LD_PRELOAD, so that the loader looks for each as for any other library.
std::string without_folders(std::string preloads) {
  std::replace(preloads.begin(), preloads.end(), ':', ' ');
  std::istringstream list(preloads);
  std::string names;
  for (std::string each; list >> each;)
    names += (names.empty() ? "" : ":") + fs::path(each).filename().native();
  return names;
}

} // namespace

program_files files_in(const fs::path& folder) {
  if (std::error_code ignored; fs::is_regular_file(folder, ignored))
    return {folder};
  return {folder / executable_name, folder / libraries_name};
}

descriptor aim_at(process_plan& plan, const program_files& program) {
  // The process may start in another folder.
  plan.executable = fs::absolute(program.executable);
  if (program.libraries.empty())
    return {};
  auto folder = fs::absolute(program.libraries).native();
  descriptor opened;
  // These mean something else to the loader, which has no way to quote them.
  if (folder.find_first_of(":;$") != std::string::npos) {
    opened = checked(::open(folder.c_str(), O_PATH | O_CLOEXEC), "cannot open its libraries");
    const int number = plan.inherited.back().second + 2;
    plan.inherited.emplace_back(opened.get(), number);
    folder = "/proc/self/fd/" + std::to_string(number);
  }
  auto& path = plan.variables["LD_LIBRARY_PATH"];
  path = path.empty() ? folder : folder + ':' + path;
  if (const auto preloads = plan.variables.find("LD_PRELOAD"); preloads != plan.variables.end())
    preloads->second = without_folders(preloads->second);
  return opened;
}

void assemble_program(const fs::path& folder, const fs::path& executable,
                      const std::vector<library>& libraries) {
  const auto draft = folder.parent_path() / ("draft-" + to_string(random_id()));
  std::error_code ignored;
  try {
    fs::create_directories(draft / libraries_name);
    link_or_copy(executable, draft / executable_name);
    for (const auto& each : libraries)
      link_or_copy(each.file, draft / libraries_name / each.name);
    sync(draft / libraries_name);
    sync(draft);
    fs::rename(draft, folder);
  } catch (const fs::filesystem_error&) {
    fs::remove_all(draft, ignored);
    // Another thread may have been quicker.
    if (!fs::exists(folder, ignored))
      throw;
  }
}

void copy_program(const fs::path& from, const fs::path& folder) {
  const auto original = files_in(from);
  std::vector<library> libraries;
  for (const auto& each : fs::directory_iterator(original.libraries))
    libraries.push_back({each.path().filename(), each.path()});
  assemble_program(folder, original.executable, libraries);
}

} // namespace troupe
