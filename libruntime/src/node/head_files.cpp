#include "node/head_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "config/cluster.hpp"
#include "coordination/formats.hpp"
#include "core/durable_file.hpp"
#include "core/text.hpp"
#include "data/dispatch.hpp"
#include "durable/formats.hpp"
#include "storage/sqlite_table.hpp"

namespace troupe::node {

namespace fs = std::filesystem;

const std::array<storage::table_kind, 3> head_files::kinds{
    {durable::state_table,
     {"coordination", coordinator::format_version, "keys and groups"},
     {"data", data::format_version, "datasets and data jobs"}}};

namespace {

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

/// A change of the config must not start the head empty, while its state is in another place.
std::unique_ptr<storage::postgres_database> database_for(const fs::path& folder,
                                                         const std::string& url) {
  const auto refuse = [&](const std::string& problem) {
    throw error(fmt::format("{}. Move it with `troupe backup` and `troupe restore`, or move {} "
                            "away to start without it",
                            problem, printable(folder.string())));
  };
  std::error_code ignored;
  const auto note = folder / head_files::database_note;
  const auto earlier =
      fs::exists(note, ignored) ? printable(config::read_config(note, "file")) : "";
  if (url.empty() && !earlier.empty())
    refuse("the head's state is in " + earlier + ", and no database is set");
  if (url.empty())
    return nullptr;
  storage::check_database_url(url);
  if (fs::exists(folder / head_files::file_of(durable::state_table), ignored))
    refuse("a database is set, and the head's state is in its SQLite files");
  auto opened = std::make_unique<storage::postgres_database>(url);
  if (!earlier.empty() && !opened->has(durable::state_table))
    refuse(fmt::format("{} has none of the state that the head has stored in {}", opened->shown(),
                       earlier));
  return opened;
}

} // namespace

bool try_lock_folder(const descriptor& folder) {
  return ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void note_database(const fs::path& folder, const std::string& shown) {
  const auto note = folder / head_files::database_note;
  const draft made(note);
  const auto trouble = "cannot write " + printable(note.string());
  const auto file =
      checked(::open(made.path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), trouble);
  if (!write_at(file.get(), shown, 0) || !sync_path(made.path))
    throw_errno(trouble);
  rename_durably(made.path, note);
}

head_files::head_files(const fs::path& folder, const std::string& database)
    : folder_(folder), lock_(lock_folder(folder)), database_(database_for(folder, database)),
      actors(open(kinds[0])), coordination(open(kinds[1])), data(open(kinds[2])),
      programs(folder / "programs", database_ ? open(durable::programs_table) : nullptr) {
  if (std::error_code ignored; database_ && !fs::exists(folder / database_note, ignored))
    note_database(folder, database_->shown());
  if (database_)
    database_->keep_lock();
}

std::unique_ptr<storage::table> head_files::open(const storage::table_kind& kind) {
  return database_ ? database_->open(kind) : storage::open_sqlite(folder_ / file_of(kind), kind);
}

} // namespace troupe::node
