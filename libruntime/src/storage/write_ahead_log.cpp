#include "storage/write_ahead_log.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::storage {
namespace {

/// It goes into the file when it is this long.
constexpr std::uint64_t longest_log = 16 * limits::mib;

/// Copies the log into the file. False if a reader or a failure has prevented that.
bool empty_log(sqlite_connection& sqlite, bool truncates) try {
  auto asked =
      sqlite.start(truncates ? "PRAGMA wal_checkpoint(TRUNCATE)" : "PRAGMA wal_checkpoint");
  return asked.step() && asked.number(0) == 0 && asked.number(1) == asked.number(2);
} catch (const error& problem) {
  observe::write_log(level::debug, problem.what()); // The commits stand all the same.
  return false;
}

} // namespace

std::string write_ahead_log::loss_in(sqlite_connection& sqlite) {
  if (!sqlite.answer_to("SELECT 1 FROM sqlite_schema WHERE name = 'commits'").empty())
    commits_ = std::strtoll(sqlite.answer_to("SELECT count FROM commits").c_str(), nullptr, 10);
  const auto known = mark_.read();
  return known <= commits_
             ? ""
             : fmt::format("it lacks its last {}; to go on without, delete {}",
                           counted(known - commits_, "commit"), mark_.path().filename().string());
}

void write_ahead_log::open(sqlite_connection& sqlite) {
  // What is erased is not overwritten, which would take as much room in the log.
  sqlite.run(fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                         "PRAGMA secure_delete = FAST; PRAGMA cache_size = -65536; "
                         "PRAGMA journal_size_limit = {}",
                         2 * longest_log));
  // As an earlier release has made it. Such a commit needs room for all that it erases.
  if (sqlite.answer_to("PRAGMA auto_vacuum") == "1")
    sqlite.run("PRAGMA auto_vacuum = INCREMENTAL");
  sqlite.run("CREATE TABLE IF NOT EXISTS commits AS SELECT 0 AS count");
  sqlite.set_closes_log();
  page_bytes_ = std::stoull(sqlite.answer_to("PRAGMA page_size"));
  mark_.write(commits_);
  make_room(sqlite);
}

void write_ahead_log::count(sqlite_connection& sqlite) const {
  sqlite.start("UPDATE commits SET count = ?").bind(commits_ + 1).step();
}

void write_ahead_log::committed(sqlite_connection& sqlite) {
  mark_.write(++commits_);
  const auto logged = static_cast<std::uint64_t>(sqlite.log_pages()) * page_bytes_;
  reserve_.set_logged(logged);
  if (logged >= longest_log || !reserve_.fits(longest_log))
    make_room(sqlite);
}

void write_ahead_log::make_room(sqlite_connection& sqlite) try {
  constexpr std::uint64_t worth_it = 4 * longest_log;
  const auto unused_bytes = [&] {
    return std::stoull(sqlite.answer_to("PRAGMA freelist_count")) * page_bytes_;
  };
  // A commit is faster in a log that has its length already.
  const bool is_tight = !reserve_.fits(longest_log);
  if (empty_log(sqlite, is_tight))
    reserve_.set_logged(0);
  std::uint64_t unused = unused_bytes();
  for (auto before = UINT64_MAX; unused < before && unused > (is_tight ? 0 : worth_it);
       before = std::exchange(unused, unused_bytes())) {
    reserve_.top_up(unused);
    sqlite.run(fmt::format("PRAGMA incremental_vacuum({})",
                           (is_tight ? disk_reserve::bytes_each / 4 : longest_log) / page_bytes_));
    empty_log(sqlite, is_tight);
  }
  reserve_.top_up(unused);
} catch (const error& problem) {
  observe::write_log(level::debug, problem.what());
}

void write_ahead_log::close(sqlite_connection& sqlite) {
  if (page_bytes_ != 0 && empty_log(sqlite, true))
    mark_.remove();
}

} // namespace troupe::storage
