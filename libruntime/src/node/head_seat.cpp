#include "node/head_seat.hpp"

#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "config/cluster.hpp"
#include "core/durable_file.hpp"
#include "core/text.hpp"
#include "durable/formats.hpp"
#include "node/head_files.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

descriptor lock_folder(const fs::path& folder) {
  const auto shown = printable(folder.string());
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem)
    throw error("the head cannot make " + shown + ": " + problem.message());
  auto lock =
      checked(::open(folder.c_str(), O_RDONLY | O_CLOEXEC), "the head cannot open " + shown);
  if (!try_lock_folder(lock))
    throw error("another head is using " + shown);
  sync_path(folder.parent_path());
  return lock;
}

/// Only one process at a time can have a lock with the same name.
std::string name_of_lock(const descriptor& folder) {
  std::string boot;
  struct stat about {};
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
      ::fstat(folder.get(), &about) != 0)
    return {};
  return fmt::format("{}/{}/{}", boot, about.st_dev, about.st_ino);
}

} // namespace

bool try_lock_folder(const descriptor& folder) {
  return ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void note_database(const fs::path& folder, const std::string& shown) {
  const auto note = folder / head_seat::database_note;
  const draft made(note);
  const auto trouble = "cannot write " + printable(note.string());
  const auto file =
      checked(::open(made.path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), trouble);
  if (!write_at(file.get(), shown, 0) || !sync_path(made.path))
    throw_errno(trouble);
  rename_durably(made.path, note);
}

head_seat::head_seat(fs::path folder, std::string database, std::chrono::seconds lease_length)
    : folder_(std::move(folder)), url_(std::move(database)), lock_(lock_folder(folder_)) {
  std::error_code ignored;
  if (const auto note = folder_ / database_note; fs::exists(note, ignored))
    noted_ = printable(config::read_config(note, "file"));
  if (url_.empty() && !noted_.empty())
    refuse("the head's state is in " + noted_ + ", and no database is set");
  if (url_.empty())
    return;
  storage::check_database_url(url_);
  if (fs::exists(folder_ / head_files::file_of(durable::state_table), ignored))
    refuse("a database is set, and the head's state is in its SQLite files");
  lease_ = std::make_shared<storage::database_lease>(url_, name_of_lock(lock_), lease_length);
}

/// A change of the config must not start the head empty, while its state is in another place.
void head_seat::refuse(const std::string& problem) const {
  throw error(fmt::format("{}. Move it with `troupe backup` and `troupe restore`, or move {} away "
                          "to start without it",
                          problem, printable(folder_.string())));
}

head_seat& head_seat::take() {
  if (lease_)
    lease_->take();
  return *this;
}

std::unique_ptr<storage::postgres_database> head_seat::open_database() const {
  if (!lease_)
    return nullptr;
  auto opened = std::make_unique<storage::postgres_database>(url_, lease_);
  if (!noted_.empty() && !opened->has(durable::state_table))
    refuse(fmt::format("{} has none of the state that the head has stored in {}", opened->shown(),
                       noted_));
  return opened;
}

} // namespace troupe::node
