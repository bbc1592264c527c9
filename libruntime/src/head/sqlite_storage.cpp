#include "head/sqlite_storage.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <troupe/errors.hpp>

#include "core/codec.hpp"
#include "core/descriptor.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "head/disk_reserve.hpp"
#include "observe/log.hpp"

namespace troupe::head {
namespace {

namespace fs = std::filesystem;

/// "Trou", which tells this file from another program's.
constexpr int of_state = 0x54726f75;
/// "Trob".
constexpr int of_backup = 0x54726f62;

/// SQLite has none of its own, and would hand back a changed byte without a word.
sqlite3_int64 checksum_of(std::string_view key, std::string_view value) {
  return static_cast<sqlite3_int64>(
      XXH3_64bits_withSeed(value.data(), value.size(), XXH3_64bits(key.data(), key.size())));
}

class database final : public storage {
public:
  database(const fs::path& file, const fs::path& shown, file_kind kind)
      : shown_(printable(shown.string())), kind_(kind), reserve_(file) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
    connection_.reset(opened);
    check(code);
    sqlite3_busy_timeout(opened, 2000);
    // A journal, and not a write-ahead log: SQLite drops the damaged tail of such a log in silence,
    // and with it what was acknowledged. It persists, so that it keeps its reserve, and what is
    // erased is not overwritten, which would take as much room in the journal.
    run(fmt::format("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = {}; "
                    "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST",
                    disk_reserve::bytes_each));
  }

  void create() {
    doing_ = "write";
    run(fmt::format(
        "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {}; PRAGMA user_version "
        "= {}; "
        "CREATE TABLE state(key BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL); "
        "COMMIT",
        application_id(), kind_.format_version));
  }

  void verify() {
    if (answer_to("PRAGMA application_id") != std::to_string(application_id()))
      damaged(kind_.is_backup ? "it is not from `troupe backup`" : "it is empty, or not Troupe's");
    const auto version = answer_to("PRAGMA user_version");
    is_older_ = parse_count(version, kind_.format_version - 1).value_or(0) > 0;
    if (!is_older_ && version != std::to_string(kind_.format_version))
      throw error(fmt::format("the head's state in {} has format {}, and this release of Troupe "
                              "reads up to {}; run a later one",
                              shown_, version, kind_.format_version));
    if (const auto finding = answer_to("PRAGMA integrity_check(1)"); finding != "ok")
      damaged(finding);
    shrinks_in_commits_ = answer_to("PRAGMA auto_vacuum") == "1";
    page_bytes_ = std::stoull(answer_to("PRAGMA page_size"));
    if (!kind_.is_backup)
      reserve_.top_up(unused_bytes());
  }

  void read_all(const visitor& visit) override {
    const auto rows = prepare("SELECT key, value, checksum FROM state ORDER BY key");
    while (step(rows)) {
      const auto key = column(rows, 0);
      const auto value = column(rows, 1);
      if (checksum_of(key, value) != sqlite3_column_int64(rows.get(), 2))
        damaged("a checksum is wrong");
      try {
        visit(key, value);
      } catch (const codec::malformed&) {
        damaged("an entry makes no sense");
      }
    }
  }

  void commit(const std::vector<change>& changes) override try {
    doing_ = "write";
    errno = 0;
    if (shrinks_in_commits_)
      run("PRAGMA auto_vacuum = INCREMENTAL");
    shrinks_in_commits_ = false;
    run("BEGIN IMMEDIATE");
    if (is_older_)
      run(fmt::format("PRAGMA user_version = {}", kind_.format_version));
    const auto put = prepare("INSERT OR REPLACE INTO state VALUES(?, ?, ?)");
    const auto erase = prepare("DELETE FROM state WHERE key = ?");
    for (const auto& [key, value] : changes) {
      const auto& chosen = value ? put : erase;
      check(sqlite3_bind_blob64(chosen.get(), 1, key.data(), key.size(), SQLITE_STATIC));
      if (value) {
        check(sqlite3_bind_blob64(put.get(), 2, value->data(), value->size(), SQLITE_STATIC));
        check(sqlite3_bind_int64(put.get(), 3, checksum_of(key, *value)));
      }
      step(chosen);
      sqlite3_reset(chosen.get());
    }
    run("COMMIT");
    is_older_ = false;
    set_failure({});
    if (!kind_.is_backup)
      give_back_room();
  } catch (const error& problem) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    set_failure(problem.what());
    throw;
  }

  std::string refusal(std::uint64_t bytes) const override {
    return reserve_.fits(bytes) ? "" : lack_of_room();
  }

  std::string trouble() const override {
    const std::lock_guard lock(failure_mutex_);
    return failure_.empty() && reserve_.is_full() ? lack_of_room() : failure_;
  }

private:
  using statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  int application_id() const { return kind_.is_backup ? of_backup : of_state; }

  std::string lack_of_room() const {
    return fmt::format("the head cannot write its state in {}: the disk is full", shown_);
  }

  void set_failure(std::string text) {
    const std::lock_guard lock(failure_mutex_);
    failure_ = std::move(text);
  }

  std::uint64_t unused_bytes() const {
    return std::stoull(answer_to("PRAGMA freelist_count")) * page_bytes_;
  }

  /// Shrinks the file apart from the commit, in steps that fit the journal's reserve if need be.
  void give_back_room() try {
    constexpr std::uint64_t worth_it = 4 * disk_reserve::bytes_each;
    auto unused = unused_bytes();
    reserve_.top_up(0);
    const bool is_full = !reserve_.fits(unused);
    for (auto before = UINT64_MAX; unused < before && unused > (is_full ? 0 : worth_it);
         before = std::exchange(unused, unused_bytes()))
      run(fmt::format("PRAGMA incremental_vacuum({})",
                      is_full ? disk_reserve::bytes_each / 4 / page_bytes_ : 0));
    reserve_.top_up(unused);
  } catch (const error& problem) {
    observe::write_log(level::debug, problem.what()); // The commit stands all the same.
  }

  [[noreturn]] void damaged(const std::string& how) const {
    if (kind_.is_backup)
      throw error(fmt::format("{} is not a whole backup: {}", shown_, printable(how)));
    throw error(fmt::format("the head's state in {} is damaged ({}), and is left as it is; restore "
                            "it from a copy, or move it away to start without its {}",
                            shown_, printable(how), kind_.contents));
  }

  void check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
      return;
    const int last = code == SQLITE_IOERR ? errno : 0;
    const char* text = sqlite3_errmsg(connection_.get());
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
      damaged(text);
    // SQLite notes none for a failure within COMMIT.
    const int noted = sqlite3_system_errno(connection_.get());
    const int cause = noted != 0 ? noted : last;
    throw error(
        fmt::format(fmt::runtime(kind_.is_backup ? "cannot {} {}: {}"
                                                 : "the head cannot {} its state in {}: {}"),
                    doing_, shown_,
                    code == SQLITE_FULL                 ? "the disk is full"
                    : cause != 0 && code != SQLITE_BUSY ? describe_refusal(cause)
                                                        : text));
  }

  void run(const std::string& statements) const {
    check(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
  }

  statement prepare(const char* text) const {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), text, -1, &made, nullptr));
    return {made, &sqlite3_finalize};
  }

  /// False after the last row.
  bool step(const statement& running) const {
    const int code = sqlite3_step(running.get());
    check(code);
    return code == SQLITE_ROW;
  }

  static std::string_view column(const statement& row, int index) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row.get(), index));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(row.get(), index))};
  }

  std::string answer_to(const char* question) const {
    const auto rows = prepare(question);
    return step(rows) ? std::string(column(rows, 0)) : std::string();
  }

  std::string shown_;
  file_kind kind_;
  bool is_older_ = false;
  /// As an earlier release has made it. Such a commit needs room for all that it erases.
  bool shrinks_in_commits_ = false;
  std::uint64_t page_bytes_ = 0;
  const char* doing_ = "read";
  mutable std::mutex failure_mutex_;
  std::string failure_;
  disk_reserve reserve_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, &sqlite3_close};
};

/// Whole or not at all, so that an empty file always means damage.
void create(const fs::path& file, const fs::path& shown, file_kind kind) {
  const auto trouble = (kind.is_backup ? "cannot write " : "the head cannot write its state in ") +
                       printable(shown.string());
  const auto draft = fs::path(file) += ".new";
  std::error_code ignored;
  fs::remove(fs::path(draft) += "-journal", ignored);
  checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), trouble);
  database(draft, shown, kind).create();
  // One that is left belongs to a file that has been moved away.
  for (auto journal : {draft, file})
    fs::remove(journal += "-journal", ignored);
  if (::rename(draft.c_str(), file.c_str()) != 0 || !sync_path(file.parent_path()))
    throw_errno(trouble);
}

} // namespace

std::unique_ptr<storage> open_sqlite(const fs::path& file, file_kind kind, const fs::path& name) {
  const auto& shown = name.empty() ? file : name;
  if (std::error_code ignored; fs::symlink_status(file, ignored).type() == fs::file_type::not_found)
    create(file, shown, kind);
  auto opened = std::make_unique<database>(file, shown, kind);
  opened->verify();
  return opened;
}

} // namespace troupe::head
