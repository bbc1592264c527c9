#include "core/durable_file.hpp"

#include <cstdio>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe {

namespace fs = std::filesystem;

draft::draft(const fs::path& target) : path(target.native() + ".draft-" + to_string(random_id())) {}

draft::~draft() {
  std::error_code ignored;
  for (const char* suffix : {"", "-journal", ".new", ".new-journal"})
    fs::remove_all(path.native() + suffix, ignored);
}

void sync_tree(const fs::path& folder) try {
  for (const auto& each : fs::recursive_directory_iterator(folder))
    if (!sync_path(each.path()))
      throw_errno("cannot write " + printable(each.path().string()));
  if (!sync_path(folder))
    throw_errno("cannot write " + printable(folder.string()));
} catch (const fs::filesystem_error& problem) {
  throw error("cannot write " + printable(folder.string()) + ": " + problem.code().message());
}

void rename_durably(const fs::path& from, const fs::path& to, const std::string& trouble) {
  if (::rename(from.c_str(), to.c_str()) != 0 || !sync_path(fs::absolute(to).parent_path()))
    throw_errno(trouble.empty() ? "cannot write " + printable(to.string()) : trouble);
}

} // namespace troupe
