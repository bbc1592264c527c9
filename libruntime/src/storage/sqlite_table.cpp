#include "storage/sqlite_table.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "core/durable_file.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "storage/write_ahead_log.hpp"

namespace troupe::storage {
namespace {

namespace fs = std::filesystem;
using protocol::storage_fault;

/// "Trou" and "Trob", which tell these files from another program's.
constexpr int of_state = 0x54726f75;
constexpr int of_backup = 0x54726f62;

/// The structure of a larger file is checked only by a backup, as that would hold up a restart.
constexpr std::uint64_t most_checked_at_start = 256 * limits::mib;

std::string cannot(const char* verb, file_use use, const std::string& shown) {
  return use == file_use::head ? fmt::format("the head cannot {} its state in {}", verb, shown)
                               : fmt::format("cannot {} {}", verb, shown);
}

class sqlite_table final : public table {
public:
  sqlite_table(const fs::path& file, std::string shown, table_kind kind, file_use use)
      : file_(file), shown_(std::move(shown)), kind_(kind), use_(use),
        log_(use == file_use::head || use == file_use::lone_program
                 ? std::make_unique<write_ahead_log>(file)
                 : nullptr),
        sqlite_(file, std::bind_front(&sqlite_table::fail, this)) {}

  sqlite_table(const sqlite_table&) = delete;
  sqlite_table& operator=(const sqlite_table&) = delete;
  ~sqlite_table() override {
    if (log_)
      log_->close(sqlite_);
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
    version_ =
        readable_version(sqlite_.answer_to("PRAGMA user_version"), kind_, "the state in " + shown_);
    if (use_ == file_use::reader)
      return;
    if (use_ == file_use::backup || bytes <= most_checked_at_start)
      check_structure();
    if (const auto loss = log_ ? log_->loss_in(sqlite_) : ""; !loss.empty())
      damaged(loss);
    if (bytes <= most_checked_at_start)
      read_all([](auto, auto) {});
  }

  void open_for_writing() {
    doing_ = "write";
    if (log_)
      log_->open(sqlite_);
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
      fenced();
    if (changes.empty())
      return;
    try {
      write(changes);
    } catch (const error& problem) {
      sqlite_.roll_back();
      set_trouble(problem.what());
      if (log_)
        log_->make_room(sqlite_);
      throw;
    }
    set_trouble({});
    if (log_)
      log_->committed(sqlite_);
  }

  void admit_only(const std::set<epoch>& writers) override { writers_ = writers; }

  std::unique_ptr<table> snapshot() override {
    auto made = std::make_unique<sqlite_table>(file_, shown_, kind_, file_use::reader);
    made->sqlite_.run("BEGIN; SELECT 1 FROM state LIMIT 1");
    made->is_unchecked_ = true;
    return made;
  }

  std::optional<int> earlier_version() const override {
    return version_ < kind_.format_version ? std::optional(version_) : std::nullopt;
  }

  std::string refusal(std::uint64_t bytes) const override {
    return !log_ || log_->reserve().fits(bytes) ? "" : lack_of_room();
  }

  std::string trouble() const override {
    const auto failure = table::trouble();
    return failure.empty() && log_ && log_->reserve().is_full() ? lack_of_room() : failure;
  }

private:
  int application_id() const { return use_ == file_use::backup ? of_backup : of_state; }
  std::string lack_of_room() const { return cannot("write", use_, shown_) + ": the disk is full"; }

  void check_structure() {
    if (const auto finding = sqlite_.answer_to("PRAGMA integrity_check(1)"); finding != "ok")
      damaged(finding);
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
    if (version_ != kind_.format_version)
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
    if (log_)
      log_->count(sqlite_);
    sqlite_.start("COMMIT").step();
    version_ = kind_.format_version;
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
  int version_ = 0;
  /// Its first read is to check the file's structure.
  bool is_unchecked_ = false;
  const char* doing_ = "read";
  /// One process has the file, so no epoch outlasts that.
  std::set<epoch> writers_;
  /// Null unless this process writes through one.
  std::unique_ptr<write_ahead_log> log_;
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
  rename_durably(draft, file, trouble);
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
  opened->open_for_writing();
  return opened;
}

} // namespace troupe::storage
