#include "storage/sqlite_table.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "core/shortage.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"
#include "storage/commit_mark.hpp"
#include "storage/disk_reserve.hpp"
#include "storage/sqlite_connection.hpp"

namespace troupe::storage {
namespace {

namespace fs = std::filesystem;
using protocol::storage_fault;

/// "Trou" and "Trob", which tell these files from another program's.
constexpr int of_state = 0x54726f75;
constexpr int of_backup = 0x54726f62;

/// The structure of a larger file is checked only by a backup, as that would hold up a restart.
constexpr std::uint64_t most_checked_at_start = 256 * limits::mib;
/// The write-ahead log goes into the file when it is this long.
constexpr std::uint64_t longest_log = 16 * limits::mib;

std::string cannot(const char* verb, file_use use, const std::string& shown) {
  return use == file_use::head ? fmt::format("the head cannot {} its state in {}", verb, shown)
                               : fmt::format("cannot {} {}", verb, shown);
}

class sqlite_table final : public table {
public:
  sqlite_table(const fs::path& file, std::string shown, table_kind kind, file_use use)
      : file_(file), shown_(std::move(shown)), kind_(kind), use_(use), mark_(file),
        reserve_(has_log() ? std::make_unique<disk_reserve>(file) : nullptr),
        sqlite_(file, std::bind_front(&sqlite_table::fail, this)) {}

  sqlite_table(const sqlite_table&) = delete;
  sqlite_table& operator=(const sqlite_table&) = delete;
  ~sqlite_table() override {
    if (is_open_for_writing_ && empty_log())
      mark_.remove();
  }

  void create() {
    doing_ = "write";
    sqlite_.run(fmt::format(
        "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {}; "
        "PRAGMA user_version = {}; "
        "CREATE TABLE state(key BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL); "
        "COMMIT",
        application_id(), kind_.format_version));
  }

  /// It changes nothing.
  void verify() {
    // SQLite would take an empty file for a new one, and delete its log.
    std::error_code unknown;
    const auto bytes = fs::file_size(file_, unknown);
    if (bytes == 0 ||
        sqlite_.answer_to("PRAGMA application_id") != std::to_string(application_id()))
      damaged(use_ == file_use::backup ? "it is not from `troupe backup`"
                                       : "it is empty, or not Troupe's");
    const auto version = sqlite_.answer_to("PRAGMA user_version");
    is_older_ = parse_count(version, kind_.format_version - 1).value_or(0) > 0;
    if (!is_older_ && version != std::to_string(kind_.format_version))
      throw error(fmt::format("the state in {} has format {}, and this release of Troupe reads up "
                              "to {}; run a later one",
                              shown_, version, kind_.format_version));
    if (use_ == file_use::reader)
      return;
    if (use_ == file_use::backup || bytes <= most_checked_at_start)
      check_structure();
    if (has_log())
      check_last_commit();
    if (bytes <= most_checked_at_start)
      read_all([](auto, auto) {});
  }

  void open_for_writing() {
    doing_ = "write";
    // What is erased is not overwritten, which would take as much room in the log.
    sqlite_.run(fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                            "PRAGMA secure_delete = FAST; PRAGMA cache_size = -65536; "
                            "PRAGMA journal_size_limit = {}",
                            2 * longest_log));
    // As an earlier release has made it. Such a commit needs room for all that it erases.
    if (sqlite_.answer_to("PRAGMA auto_vacuum") == "1")
      sqlite_.run("PRAGMA auto_vacuum = INCREMENTAL");
    sqlite_.run("CREATE TABLE IF NOT EXISTS commits AS SELECT 0 AS count");
    sqlite_.set_closes_log();
    page_bytes_ = std::stoull(sqlite_.answer_to("PRAGMA page_size"));
    is_open_for_writing_ = true;
    mark_.write(commits_);
    make_room();
  }

  std::vector<protocol::rows> scan(std::span<const range> wanted) override try {
    doing_ = "read";
    std::vector<protocol::rows> found;
    found.reserve(wanted.size());
    // Each transaction takes and drops a lock on a file.
    const bool is_long = wanted.size() > 1;
    if (is_long)
      sqlite_.start("SAVEPOINT reads").step();
    for (const auto& each : wanted)
      found.push_back(rows_in(each));
    if (is_long)
      sqlite_.start("RELEASE reads").step();
    return found;
  } catch (const error&) {
    sqlite_.roll_back();
    throw;
  }

  void commit(epoch writer, const std::vector<change>& changes) override {
    if (writer != epoch::head && !writers_.contains(writer))
      throw table_error(storage_fault::fenced, "the head has given this node's shards to others");
    if (changes.empty())
      return;
    try {
      write(changes);
    } catch (const error& problem) {
      sqlite_.roll_back();
      set_trouble(problem.what());
      make_room();
      throw;
    }
    set_trouble({});
    if (!has_log())
      return;
    mark_.write(++commits_);
    const auto logged = static_cast<std::uint64_t>(sqlite_.log_pages()) * page_bytes_;
    reserve_->set_logged(logged);
    if (logged >= longest_log || !reserve_->fits(longest_log))
      make_room();
  }

  void admit_only(const std::set<epoch>& writers) override { writers_ = writers; }

  std::unique_ptr<table> snapshot() override {
    auto made = std::make_unique<sqlite_table>(file_, shown_, kind_, file_use::reader);
    made->sqlite_.run("BEGIN; SELECT 1 FROM state LIMIT 1");
    made->is_unchecked_ = true;
    return made;
  }

  std::string refusal(std::uint64_t bytes) const override {
    return !reserve_ || reserve_->fits(bytes) ? "" : lack_of_room();
  }

  std::string trouble() const override {
    const auto failure = table::trouble();
    return failure.empty() && reserve_ && reserve_->is_full() ? lack_of_room() : failure;
  }

private:
  bool has_log() const { return use_ == file_use::head || use_ == file_use::lone_program; }
  int application_id() const { return use_ == file_use::backup ? of_backup : of_state; }
  std::string lack_of_room() const { return cannot("write", use_, shown_) + ": the disk is full"; }

  void check_structure() {
    if (const auto finding = sqlite_.answer_to("PRAGMA integrity_check(1)"); finding != "ok")
      damaged(finding);
  }

  void check_last_commit() {
    if (!sqlite_.answer_to("SELECT 1 FROM sqlite_schema WHERE name = 'commits'").empty())
      commits_ = std::strtoll(sqlite_.answer_to("SELECT count FROM commits").c_str(), nullptr, 10);
    if (const auto known = mark_.read(); known > commits_)
      damaged(fmt::format("it lacks its last {}; to go on without, delete {}",
                          counted(known - commits_, "commit"), mark_.path().filename().string()));
  }

  protocol::rows rows_in(const range& wanted) {
    if (std::exchange(is_unchecked_, false))
      check_structure();
    const auto first = wanted.after.empty() ? wanted.prefix : wanted.after + '\0';
    const auto end = end_of(wanted.prefix);
    auto asked = sqlite_.start(
        "SELECT key, value, checksum FROM state WHERE key >= ? AND key < ? ORDER BY key");
    asked.bind(first).bind(end);
    protocol::rows found;
    for (std::uint64_t bytes = 0;
         found.size() < wanted.most_rows && bytes < wanted.most_bytes && asked.step();) {
      const auto& [key, value] = found.emplace_back(
          protocol::row{std::string(asked.bytes(0)), std::string(asked.bytes(1))});
      if (checksum_of(key, value) != asked.number(2))
        damaged("a checksum is wrong");
      bytes += value.size();
    }
    return found;
  }

  void write(const std::vector<change>& changes) {
    doing_ = "write";
    errno = 0;
    sqlite_.start("BEGIN IMMEDIATE").step();
    if (is_older_)
      sqlite_.run(fmt::format("PRAGMA user_version = {}", kind_.format_version));
    for (const auto& [key, value, is_prefix] : changes) {
      if (value)
        sqlite_
            .start("INSERT INTO state VALUES(?, ?, ?) ON CONFLICT(key) DO UPDATE "
                   "SET value = excluded.value, checksum = excluded.checksum")
            .bind(key)
            .bind(*value)
            .bind(checksum_of(key, *value))
            .step();
      else if (is_prefix)
        sqlite_.start("DELETE FROM state WHERE key >= ? AND key < ?")
            .bind(key)
            .bind(end_of(key))
            .step();
      else
        sqlite_.start("DELETE FROM state WHERE key = ?").bind(key).step();
    }
    if (has_log())
      sqlite_.start("UPDATE commits SET count = ?").bind(commits_ + 1).step();
    sqlite_.start("COMMIT").step();
    is_older_ = false;
  }

  std::uint64_t unused_bytes() {
    return std::stoull(sqlite_.answer_to("PRAGMA freelist_count")) * page_bytes_;
  }

  /// Copies the log into the file. False if a reader or a failure has prevented that.
  bool empty_log(bool truncates = true) try {
    auto asked =
        sqlite_.start(truncates ? "PRAGMA wal_checkpoint(TRUNCATE)" : "PRAGMA wal_checkpoint");
    return asked.step() && asked.number(0) == 0 && asked.number(1) == asked.number(2);
  } catch (const error& problem) {
    observe::write_log(level::debug, problem.what()); // The commits stand all the same.
    return false;
  }

  /// Empties the log, and shrinks the file in steps that fit the log's reserve if need be.
  void make_room() try {
    constexpr std::uint64_t worth_it = 4 * longest_log;
    if (!has_log())
      return;
    // A commit is faster in a log that has its length already.
    const bool is_tight = !reserve_->fits(longest_log);
    if (empty_log(is_tight))
      reserve_->set_logged(0);
    auto unused = unused_bytes();
    for (auto before = UINT64_MAX; unused < before && unused > (is_tight ? 0 : worth_it);
         before = std::exchange(unused, unused_bytes())) {
      reserve_->top_up(unused);
      sqlite_.run(
          fmt::format("PRAGMA incremental_vacuum({})",
                      (is_tight ? disk_reserve::bytes_each / 4 : longest_log) / page_bytes_));
      empty_log(is_tight);
    }
    reserve_->top_up(unused);
  } catch (const error& problem) {
    observe::write_log(level::debug, problem.what());
  }

  [[noreturn]] void damaged(const std::string& how) const override {
    if (use_ == file_use::backup)
      throw error(fmt::format("{} is not a whole backup: {}", shown_, printable(how)));
    throw error(fmt::format("the {}state in {} is damaged ({}), and is left as it is; restore it "
                            "from a copy, or move it away to start without its {}",
                            use_ == file_use::head ? "head's " : "", shown_, printable(how),
                            kind_.contents));
  }

  [[noreturn]] void fail(int code, const char* text, int cause) const {
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
      damaged(text);
    const bool is_full = code == SQLITE_FULL || (code == SQLITE_IOERR && cause == EFBIG);
    throw table_error(is_full ? storage_fault::full : storage_fault::unavailable,
                      cannot(doing_, use_, shown_) + ": " +
                          (code == SQLITE_FULL                 ? "the disk is full"
                           : cause != 0 && code != SQLITE_BUSY ? describe_refusal(cause)
                                                               : text));
  }

  fs::path file_;
  std::string shown_;
  table_kind kind_;
  file_use use_;
  bool is_older_ = false;
  bool is_open_for_writing_ = false;
  /// Its first read is to check the file's structure.
  bool is_unchecked_ = false;
  std::uint64_t page_bytes_ = 0;
  std::int64_t commits_ = 0;
  const char* doing_ = "read";
  /// One process has the file, so no epoch outlasts that.
  std::set<epoch> writers_;
  commit_mark mark_;
  std::unique_ptr<disk_reserve> reserve_;
  sqlite_connection sqlite_;
};

/// Whole or not at all, so that an empty file always means damage.
void create(const fs::path& file, const std::string& shown, table_kind kind, file_use use) {
  const auto trouble = cannot("write", use, shown);
  const auto draft = fs::path(file) += ".new";
  std::error_code ignored;
  fs::remove(fs::path(draft) += "-journal", ignored);
  checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), trouble);
  sqlite_table(draft, shown, kind, use).create();
  // Any that are left belong to a file that has been moved away.
  for (const char* suffix : {"-journal", "-wal", "-shm", "-mark"})
    fs::remove(fs::path(file) += suffix, ignored);
  if (::rename(draft.c_str(), file.c_str()) != 0 || !sync_path(file.parent_path()))
    throw_errno(trouble);
}

} // namespace

std::unique_ptr<table> open_sqlite(const fs::path& file, table_kind kind, file_use use,
                                   const fs::path& name) {
  const auto shown = printable((name.empty() ? file : name).string());
  if (std::error_code ignored; use != file_use::reader &&
                               fs::symlink_status(file, ignored).type() == fs::file_type::not_found)
    create(file, shown, kind, use);
  auto opened = std::make_unique<sqlite_table>(file, shown, kind, use);
  opened->verify();
  if (use == file_use::head || use == file_use::lone_program)
    opened->open_for_writing();
  return opened;
}

} // namespace troupe::storage
