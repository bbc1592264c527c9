#include "storage/sqlite_connection.hpp"

#include <cerrno>

#include <sqlite3.h>

namespace troupe::storage {

sqlite_connection::query::~query() { sqlite3_reset(prepared_); }

auto sqlite_connection::query::bind(std::string_view bytes) -> query& {
  owner_.check(sqlite3_bind_blob64(prepared_, ++bound_, bytes.empty() ? "" : bytes.data(),
                                   bytes.size(), SQLITE_STATIC));
  return *this;
}

auto sqlite_connection::query::bind(std::int64_t number) -> query& {
  owner_.check(sqlite3_bind_int64(prepared_, ++bound_, number));
  return *this;
}

bool sqlite_connection::query::step() {
  const int code = sqlite3_step(prepared_);
  owner_.check(code);
  return code == SQLITE_ROW;
}

std::string_view sqlite_connection::query::bytes(int column) const {
  const auto* first = static_cast<const char*>(sqlite3_column_blob(prepared_, column));
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(prepared_, column))};
}

std::int64_t sqlite_connection::query::number(int column) const {
  return sqlite3_column_int64(prepared_, column);
}

sqlite_connection::sqlite_connection(const std::filesystem::path& file, failure_handler failed)
    : failed_(std::move(failed)), connection_(nullptr, &sqlite3_close) {
  sqlite3* opened = nullptr;
  const int code =
      sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, 2000);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // This also ends SQLite's own checkpoints.
  sqlite3_wal_hook(
      opened,
      [](void* pages, sqlite3*, const char*, int count) {
        *static_cast<int*>(pages) = count;
        return SQLITE_OK;
      },
      &log_pages_);
}

void sqlite_connection::set_closes_log() {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

void sqlite_connection::run(const std::string& statements) const {
  check(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

void sqlite_connection::roll_back() const {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

auto sqlite_connection::start(const char* text) -> query {
  auto& kept = prepared_.try_emplace(text, nullptr, &sqlite3_finalize).first->second;
  if (!kept) {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), text, -1, &made, nullptr));
    kept.reset(made);
  }
  return {*this, kept.get()};
}

std::string sqlite_connection::answer_to(const char* text) {
  auto asked = start(text);
  return asked.step() ? std::string(asked.bytes(0)) : std::string();
}

void sqlite_connection::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
    return;
  // SQLite notes none for a failure within COMMIT.
  const int last = code == SQLITE_IOERR ? errno : 0;
  const int noted = sqlite3_system_errno(connection_.get());
  failed_(code, sqlite3_errmsg(connection_.get()), noted != 0 ? noted : last);
}

} // namespace troupe::storage
