#include "head/sqlite_storage.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <troupe/errors.hpp>

#include "core/codec.hpp"
#include "core/descriptor.hpp"
#include "core/text.hpp"

namespace troupe::head {
namespace {

namespace fs = std::filesystem;

/// "Trou", which tells this file from another program's.
constexpr int application_id = 0x54726f75;

/// SQLite has none of its own, and would hand back a changed byte without a word.
sqlite3_int64 checksum_of(std::string_view key, std::string_view value) {
  return static_cast<sqlite3_int64>(
      XXH3_64bits_withSeed(value.data(), value.size(), XXH3_64bits(key.data(), key.size())));
}

class database final : public storage {
public:
  database(const fs::path& file, const fs::path& shown, file_kind kind)
      : shown_(printable(shown.string())), kind_(kind) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
    connection_.reset(opened);
    check(code);
    sqlite3_busy_timeout(opened, 2000);
    // A journal, and not a write-ahead log: SQLite drops the damaged tail of such a log in silence,
    // and with it what was acknowledged.
    run("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL");
  }

  void create() {
    doing_ = "write";
    run(fmt::format(
        "PRAGMA auto_vacuum = FULL; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; "
        "CREATE TABLE state(key BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL); "
        "COMMIT",
        application_id, kind_.format_version));
  }

  void verify() {
    if (answer_to("PRAGMA application_id") != std::to_string(application_id))
      damaged("it is empty, or not Troupe's");
    const auto version = answer_to("PRAGMA user_version");
    is_older_ = parse_count(version, kind_.format_version - 1).value_or(0) > 0;
    if (!is_older_ && version != std::to_string(kind_.format_version))
      throw error(fmt::format("the head's state in {} has format {}, and this release of Troupe "
                              "reads up to {}; run a later one",
                              shown_, version, kind_.format_version));
    if (const auto finding = answer_to("PRAGMA integrity_check(1)"); finding != "ok")
      damaged(finding);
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
  } catch (const error&) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }

private:
  using statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  [[noreturn]] void damaged(const std::string& how) const {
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
    throw error(fmt::format("the head cannot {} its state in {}: {}", doing_, shown_,
                            code == SQLITE_FULL                 ? "the disk is full"
                            : cause != 0 && code != SQLITE_BUSY ? errno_text(cause)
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
  const char* doing_ = "read";
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, &sqlite3_close};
};

/// Whole or not at all, so that an empty file always means damage.
void create(const fs::path& file, file_kind kind) {
  const auto trouble = "the head cannot write its state in " + printable(file.string());
  const auto draft = fs::path(file) += ".new";
  std::error_code ignored;
  fs::remove(fs::path(draft) += "-journal", ignored);
  checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), trouble);
  database(draft, file, kind).create();
  // One that is left belongs to a file that has been moved away.
  for (auto journal : {draft, file})
    fs::remove(journal += "-journal", ignored);
  if (::rename(draft.c_str(), file.c_str()) != 0 || !sync_path(file.parent_path()))
    throw_errno(trouble);
}

} // namespace

std::unique_ptr<storage> open_sqlite(const fs::path& file, file_kind kind) {
  if (std::error_code ignored; fs::symlink_status(file, ignored).type() == fs::file_type::not_found)
    create(file, kind);
  auto opened = std::make_unique<database>(file, file, kind);
  opened->verify();
  return opened;
}

} // namespace troupe::head
