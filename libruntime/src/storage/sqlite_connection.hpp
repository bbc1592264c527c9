#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace troupe::storage {

/// SQLite's calls, with their statements kept prepared.
class sqlite_connection {
public:
  /// Must throw. It is given SQLite's result code and message, and the system's `errno` if any.
  using failure_handler = std::function<void(int code, const char* text, int cause)>;

  /// One run of a statement.
  class query {
  public:
    query(const sqlite_connection& owner, sqlite3_stmt* prepared)
        : owner_(owner), prepared_(prepared) {}
    query(const query&) = delete;
    query& operator=(const query&) = delete;
    ~query();

    /// The next parameter. Its bytes must outlast this.
    query& bind(std::string_view bytes);
    query& bind(std::int64_t number);
    /// False after the last row.
    bool step();
    std::string_view bytes(int column) const;
    std::int64_t number(int column) const;

  private:
    const sqlite_connection& owner_;
    sqlite3_stmt* prepared_;
    int bound_ = 0;
  };

  /// Until `set_closes_log`, it leaves the write-ahead log as it is when it closes.
  sqlite_connection(const std::filesystem::path& file, failure_handler failed);
  sqlite_connection(const sqlite_connection&) = delete;
  sqlite_connection& operator=(const sqlite_connection&) = delete;
  ~sqlite_connection() = default;

  void set_closes_log();
  void run(const std::string& statements) const;
  /// Ignores any failure.
  void roll_back() const;
  /// `text` must be a literal.
  query start(const char* text);
  /// The first column of the first row, or nothing.
  std::string answer_to(const char* text);
  /// How many pages the write-ahead log had after the last commit.
  int log_pages() const { return log_pages_; }

private:
  void check(int code) const;

  failure_handler failed_;
  int log_pages_ = 0;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
};

} // namespace troupe::storage
