#include "node/backup.hpp"

#include <cstdio>

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include "core/durable_file.hpp"
#include "core/text.hpp"
#include "storage/job_record.hpp"
#include "storage/sqlite_table.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

constexpr storage::table_kind backup_kind{"backup", 1, "backup"};
constexpr std::string_view programs = "programs";

std::string key_of(std::string_view part, std::string_view own) {
  return (std::string(part) += '\0') += own;
}

/// `open` gives the new, empty table of a kind.
void unpack(storage::table& backup, const fs::path& folder, const std::string& shown,
            const std::function<std::unique_ptr<storage::table>(storage::table_kind)>& open) {
  for (const auto& kind : head_files::kinds) {
    const auto part = head_files::file_of(kind);
    // An earlier release had no table of jobs.
    const bool may_lack = kind.name == std::string_view(storage::jobs_table.name);
    if (!parse_count(backup.get(part).value_or(may_lack ? "1" : ""), kind.format_version))
      throw error(shown + " is from a later release of Troupe; restore it with that");
    const auto table = open(kind);
    storage::bulk_writer writer(*table);
    backup.read_all([&](auto key, auto value) { writer.add(key.substr(part.size() + 1), value); },
                    key_of(part, {}));
    writer.finish();
  }
  fs::create_directories(folder / programs);
  backup.read_all(
      [&](auto key, auto value) {
        storage::write_program_row(folder / programs, key.substr(programs.size() + 1), value);
      },
      key_of(programs, {}));
}

/// At no moment is the head without a folder, with which it would start empty.
void exchange_folders(const fs::path& made, const fs::path& folder, const fs::path& earlier) {
  rename_durably(made, earlier);
  if (::renameat2(AT_FDCWD, earlier.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
    const int cause = errno;
    fs::remove_all(earlier);
    throw error(fmt::format("cannot replace {}: {}; move it away, and try again",
                            printable(folder.string()), errno_text(cause)));
  }
  if (!sync_path(fs::absolute(folder).parent_path()))
    throw_errno("cannot write " + printable(folder.string()));
}

} // namespace

snapshot::snapshot(head_files& files) {
  const std::scoped_lock paused(files.actors->in_use, files.coordination->in_use,
                                files.data->in_use, files.jobs->in_use);
  for (auto* each : files.all())
    tables_.emplace_back(each->snapshot(), each->earlier_version());
  programs_.emplace(files.programs.folder());
}

void snapshot::read_all(const storage::table::visitor& visit) const {
  for (std::size_t i = 0; i < tables_.size(); ++i) {
    const auto& [table, version] = tables_[i];
    const auto& kind = head_files::kinds.at(i);
    const auto part = head_files::file_of(kind);
    visit(part, std::to_string(version.value_or(kind.format_version)));
    table->read_all([&](auto key, auto value) { visit(key_of(part, key), value); });
  }
  programs_.value().read_all([&](auto key, auto value) { visit(key_of(programs, key), value); });
}

void write_backup(const storage::row_source& rows, const fs::path& file) {
  const draft made(fs::absolute(file));
  auto written = storage::open_sqlite(made.path, backup_kind, storage::file_use::backup, file);
  storage::bulk_writer writer(*written);
  rows(std::bind_front(&storage::bulk_writer::add, &writer));
  writer.finish();
  written.reset();
  if (std::error_code ignored; fs::exists(fs::symlink_status(file, ignored)))
    throw error(printable(file.string()) + " exists already");
  rename_durably(made.path, file);
}

set_aside restore_backup(const fs::path& file, const fs::path& folder,
                         const std::string& database) try {
  const auto shown = printable(file.string());
  checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + shown);
  const auto backup = storage::open_sqlite(file, backup_kind, storage::file_use::backup);
  const descriptor present(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (present && !try_lock_folder(present))
    throw error("the head is running; stop it first, as with `troupe down`");
  const draft made(folder);
  fs::create_directories(made.path);
  fs::permissions(made.path, fs::perms::owner_all);
  const auto now = fmt::gmtime(std::time(nullptr));
  set_aside earlier;
  if (database.empty()) {
    unpack(*backup, made.path, shown, [&](storage::table_kind kind) {
      return storage::open_sqlite(made.path / head_files::file_of(kind), kind);
    });
  } else {
    storage::postgres_database server(database);
    unpack(*backup, made.path, shown, [&](auto kind) { return server.open_draft(kind); });
    durable::write_programs(*server.open_draft(durable::programs_table), made.path / programs);
    note_database(made.path, server.shown());
    earlier.table_suffix = server.adopt_drafts(fmt::format("{:%Y%m%d_%H%M%S}", now));
  }
  sync_tree(made.path);
  if (present)
    exchange_folders(
        made.path, folder,
        earlier.folder.emplace(fmt::format("{}.before-{:%Y%m%d-%H%M%S}", folder.native(), now)));
  else
    rename_durably(made.path, folder);
  return earlier;
} catch (const fs::filesystem_error& problem) {
  throw error(problem.what());
}

} // namespace troupe::node
