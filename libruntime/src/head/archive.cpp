#include "head/archive.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <troupe/errors.hpp>

#include "core/program_folder.hpp"
#include "core/text.hpp"
#include "head/sqlite_storage.hpp"

namespace troupe::head {

namespace fs = std::filesystem;

archive::archive(const fs::path& folder) : programs_(folder / "programs") {
  const auto shown = printable(folder.string());
  std::error_code problem;
  fs::create_directories(programs_, problem);
  if (problem)
    throw error("the head cannot make " + shown + ": " + problem.message());
  lock_ = checked(::open(folder.c_str(), O_RDONLY | O_CLOEXEC), "the head cannot open " + shown);
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw error("another head is using " + shown);
  sync_path(folder.parent_path());
  state_ = open_sqlite(folder / "state.db", {format_version, "detached actors"});
  state_->read_all(
      [this](std::string_view key, std::string_view value) { loaded_.load(key, value); });
}

void archive::commit(const std::vector<change>& changes) {
  if (programs_added_.exchange(false) && !sync_path(programs_)) {
    programs_added_ = true;
    throw_errno("the head cannot write to " + printable(programs_.string()));
  }
  state_->commit(changes);
}

std::string archive::keep(const fs::path& program) try {
  if (const auto kept = programs_ / program.filename(); !fs::exists(kept)) {
    programs_added_ = true;
    copy_program(program, kept);
  }
  return {};
} catch (const fs::filesystem_error& problem) {
  return "the head cannot keep the program in " + printable(programs_.string()) + ": " +
         problem.code().message();
}

void archive::keep_only(const std::set<std::string>& hashes) {
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(programs_, ignored))
    if (!hashes.contains(file.path().filename()))
      fs::remove_all(file, ignored);
}

} // namespace troupe::head
