#include "head/archive.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/program_folder.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "head/sqlite_storage.hpp"

namespace troupe::head {

namespace fs = std::filesystem;

namespace {

std::string refusal_of_program(const fs::path& folder, int cause) {
  return "the head cannot keep a program in " + printable(folder.string()) + ": " +
         (cause == ENOSPC ? "the disk is full" : describe_refusal(cause));
}

/// Within one file system the files are linked, and only their folders take room.
std::uint64_t cost_of_copy(const fs::path& program, const fs::path& folder) {
  std::uint64_t bytes = 64 * limits::kib;
  struct stat from {};
  struct stat to {};
  if (::stat(program.c_str(), &from) == 0 && ::stat(folder.c_str(), &to) == 0 &&
      from.st_dev == to.st_dev)
    return bytes;
  for (const auto& each : fs::recursive_directory_iterator(program))
    bytes += each.is_regular_file() ? each.file_size() : 0;
  return bytes;
}

} // namespace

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
  std::unique_lock lock(mutex_);
  const auto programs = to_keep_;
  lock.unlock();
  for (const auto& each : programs) {
    const auto problem = copy_in(each);
    const std::lock_guard again(mutex_);
    failure_ = problem;
    if (!problem.empty())
      throw error(problem);
    to_keep_.erase(each);
  }
  state_->commit(changes);
}

/// One that has vanished is passed over, so that it fails its own actor alone.
std::string archive::copy_in(const fs::path& program) const try {
  if (const auto kept = programs_ / program.filename(); !fs::exists(kept) && fs::exists(program))
    copy_program(program, kept);
  return sync_path(programs_) ? "" : refusal_of_program(programs_, errno);
} catch (const fs::filesystem_error& problem) {
  return refusal_of_program(programs_, problem.code().value());
}

std::string archive::trouble() const {
  const std::lock_guard lock(mutex_);
  return failure_.empty() ? state_->trouble() : failure_;
}

std::string archive::keep(const fs::path& program) try {
  const bool is_kept = fs::exists(programs_ / program.filename());
  if (!fs::exists(program))
    return is_kept ? "" : "the head no longer has the program";
  if (!is_kept && fs::space(programs_).available < cost_of_copy(program, programs_))
    return refusal_of_program(programs_, ENOSPC);
  // One that is kept may be about to be removed, and is looked for again.
  const std::lock_guard lock(mutex_);
  to_keep_.insert(program);
  return {};
} catch (const fs::filesystem_error& problem) {
  return refusal_of_program(programs_, problem.code().value());
}

void archive::keep_only(const std::set<std::string>& hashes) {
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(programs_, ignored))
    if (!hashes.contains(file.path().filename()))
      fs::remove_all(file, ignored);
}

} // namespace troupe::head
