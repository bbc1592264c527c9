#include "node/backup.hpp"

#include <cstdio>

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

constexpr head::file_kind backup_kind{.format_version = 1, .contents = "backup", .is_backup = true};
constexpr std::string_view programs = "programs";
/// Of a file in one row, and about what one commit takes.
constexpr std::size_t piece_bytes = 16 * limits::mib;

std::string key_of(std::string_view part, std::string_view own) {
  return (std::string(part) += '\0') += own;
}

/// Removes a file or folder that has not been given its name, with any journal.
struct draft {
  explicit draft(const fs::path& target)
      : path(target.native() + ".draft-" + to_string(random_id())) {}
  draft(const draft&) = delete;
  draft& operator=(const draft&) = delete;
  ~draft() {
    std::error_code ignored;
    for (const char* suffix : {"", "-journal", ".new", ".new-journal"})
      fs::remove_all(path.native() + suffix, ignored);
  }

  const fs::path path;
};

void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0 || !sync_path(fs::absolute(to).parent_path()))
    throw_errno("cannot write " + printable(to.string()));
}

void write_piece(const fs::path& folder, std::string_view key, std::string_view bytes) {
  const fs::path name = key.substr(0, key.find('\0'));
  const auto piece = parse_count(key.substr(key.find('\0') + 1), INT_MAX);
  if (!piece || name.is_absolute() || std::ranges::count(name, "..") > 0)
    throw codec::malformed();
  const auto path = folder / name;
  const auto trouble = "cannot write " + printable(path.string());
  // A program that has no libraries still has their folder.
  fs::create_directories(name.has_parent_path() ? folder / *name.begin() / "lib" : folder);
  const auto file = checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0700), trouble);
  if (!write_at(file.get(), bytes, static_cast<std::uint64_t>(*piece) * piece_bytes))
    throw_errno(trouble);
}

void unpack(head::storage& backup, const fs::path& folder, const std::string& shown) {
  std::map<std::string, std::vector<head::change>, std::less<>> rows;
  std::map<std::string, int, std::less<>> versions;
  backup.read_all([&](std::string_view key, std::string_view value) {
    const auto part = key.substr(0, key.find('\0'));
    if (part == key)
      versions.emplace(part, parse_count(value, INT_MAX).value_or(INT_MAX));
    else if (part == programs)
      write_piece(folder / programs, key.substr(part.size() + 1), value);
    else
      rows[std::string(part)].push_back(
          {std::string(key.substr(part.size() + 1)), std::string(value)});
  });
  for (const auto& [name, kind] : head_files::databases) {
    if (!versions.contains(name) || versions.at(name) > kind.format_version)
      throw error(shown + " is from a later release of Troupe; restore it with that");
    head::open_sqlite(folder / name, kind)->commit(rows[name]);
  }
  for (const auto& each : fs::recursive_directory_iterator(folder))
    if (!sync_path(each.path()))
      throw_errno("cannot write " + printable(each.path().string()));
}

} // namespace

snapshot take_snapshot(head_files& files) try {
  const std::scoped_lock paused(files.actors.in_use, files.coordination->in_use,
                                files.data->in_use);
  snapshot taken;
  auto& rows = taken.rows;
  for (std::size_t i = 0; i < head_files::databases.size(); ++i) {
    const auto& each = head_files::databases.at(i);
    rows.push_back({each.name, std::to_string(each.kind.format_version)});
    files.all().at(i)->read_all([&](std::string_view key, std::string_view value) {
      rows.push_back({key_of(each.name, key), std::string(value)});
    });
  }
  const auto& folder = files.actors.programs();
  for (const auto& each : fs::recursive_directory_iterator(folder))
    if (const auto& path = each.path(); each.is_regular_file())
      taken.programs.try_emplace(path.lexically_relative(folder),
                                 checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC),
                                         "cannot read " + printable(path.string()))
                                     .get());
  return taken;
} catch (const fs::filesystem_error& problem) {
  throw error(problem.what());
}

void snapshot::read_all(const head::storage::visitor& visit) const {
  for (const auto& [key, value] : rows)
    visit(key, value.value());
  for (const auto& [path, file] : programs)
    for (std::size_t piece = 0; piece * piece_bytes <= file.size(); ++piece)
      visit(key_of(key_of(node::programs, path), std::to_string(piece)),
            file.view().substr(piece * piece_bytes, piece_bytes));
}

void send_snapshot(net::stream& to, const snapshot& all) {
  all.read_all([&](std::string_view key, std::string_view value) {
    to.send(std::string(key));
    to.send(value.size());
    to.write(value);
  });
  to.send(std::string());
}

void receive_snapshot(net::stream& from, const head::storage::visitor& visit) {
  for (std::string key; !(key = from.receive<std::string>()).empty();) {
    std::string value(from.receive<std::size_t>(), '\0');
    from.read(value.data(), value.size());
    visit(key, value);
  }
}

void write_backup(const row_source& rows, const fs::path& file) {
  const draft made(fs::absolute(file));
  auto written = head::open_sqlite(made.path, backup_kind, file);
  std::vector<head::change> pending;
  std::size_t bytes = 0;
  rows([&](std::string_view key, std::string_view value) {
    pending.push_back({std::string(key), std::string(value)});
    if ((bytes += value.size()) < piece_bytes)
      return;
    written->commit(std::exchange(pending, {}));
    bytes = 0;
  });
  written->commit(pending);
  written.reset();
  if (std::error_code ignored; fs::exists(fs::symlink_status(file, ignored)))
    throw error(printable(file.string()) + " exists already");
  rename_durably(made.path, file);
}

std::optional<fs::path> restore_backup(const fs::path& file, const fs::path& folder) try {
  const auto shown = printable(file.string());
  checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + shown);
  const auto backup = head::open_sqlite(file, backup_kind);
  const descriptor present(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (present && ::flock(present.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw error("the head is running; stop it first, as with `troupe down`");
  const draft made(folder);
  fs::create_directories(made.path);
  fs::permissions(made.path, fs::perms::owner_all);
  unpack(*backup, made.path, shown);
  if (!present) {
    rename_durably(made.path, folder);
    return std::nullopt;
  }
  // At no moment is the head without a folder, with which it would start empty.
  fs::path earlier =
      fmt::format("{}.before-{:%Y%m%d-%H%M%S}", folder.native(), fmt::gmtime(std::time(nullptr)));
  rename_durably(made.path, earlier);
  if (::renameat2(AT_FDCWD, earlier.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
    const int cause = errno;
    fs::remove_all(earlier);
    throw error(fmt::format("cannot replace {}: {}; move it away, and try again",
                            printable(folder.string()), errno_text(cause)));
  }
  if (!sync_path(fs::absolute(folder).parent_path()))
    throw_errno("cannot write " + printable(folder.string()));
  return earlier;
} catch (const fs::filesystem_error& problem) {
  throw error(problem.what());
}

} // namespace troupe::node
