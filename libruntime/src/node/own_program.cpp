#include "node/own_program.hpp"

#include <troupe/errors.hpp>

#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe::node {

namespace fs = std::filesystem;

own_program::~own_program() {
  if (std::error_code ignored; !links_.empty())
    fs::remove_all(links_, ignored);
}

program_files own_program::files() {
  if (distrusted_ && files_.libraries.empty())
    make_links();
  return files_;
}

void own_program::make_links() try {
  const auto hold = [this](const fs::path& file) {
    return path_of_descriptor(opened_.emplace_back(open_relocatable(file)).get());
  };
  opened_.clear();
  if (links_.empty())
    links_ = fs::absolute(scratch_) / ("troupe-libraries-" + to_string(random_id()));
  fs::remove_all(links_);
  fs::create_directory(links_);
  fs::permissions(links_, fs::perms::owner_all);
  for (const auto& each : own_libraries())
    fs::create_symlink(hold(each.file), links_ / each.name);
  files_ = {hold("/proc/self/exe"), links_};
} catch (const fs::filesystem_error& problem) {
  throw error("cannot keep the program's libraries in " + printable(scratch_.string()) + ": " +
              problem.code().message());
}

} // namespace troupe::node
