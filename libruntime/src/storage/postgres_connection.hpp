#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

struct pg_conn;
struct pg_result;

namespace troupe::storage {

/// Throws `error` unless it is empty, or the address of a PostgreSQL database. That quotes none of
/// it, as it may have a password.
void check_database_url(const std::string& url);
/// Such as "PostgreSQL database orders on db:5432".
std::string describe_database(const std::string& url);

/// A statement's parameters, in PostgreSQL's binary forms.
class sql_parameters {
public:
  sql_parameters& add(std::string_view bytes);
  sql_parameters& add(std::int64_t number);
  /// These are `bytea[]` and `bigint[]`.
  sql_parameters& add(const std::vector<std::string_view>& list);
  sql_parameters& add(const std::vector<std::int64_t>& list);

  const std::vector<std::string>& all() const { return all_; }

private:
  std::vector<std::string> all_;
};

class sql_result {
public:
  explicit sql_result(pg_result* owned);

  int size() const;
  std::string_view bytes(int row, int column) const;
  /// Of a `bigint`.
  std::int64_t number(int row, int column) const;

private:
  std::shared_ptr<pg_result> result_;
};

/// A connection that is made again whenever it has failed. Each function throws `table_error`.
class postgres_connection {
public:
  explicit postgres_connection(std::string url);

  const std::string& url() const { return url_; }
  const std::string& shown() const { return shown_; }
  /// Waits a few seconds for a server that is starting.
  void await_server() const;
  /// After this, a lost connection stays lost, as a transaction or a lock has gone with it.
  void pin() { is_pinned_ = true; }

  /// One statement, which is prepared at its first use.
  sql_result run(const std::string& statement, const sql_parameters& given);
  /// Any number of them. Gives the last one's rows, as text.
  sql_result run(const std::string& statements);

private:
  void connect();
  /// `bytes` have been sent, which makes for a later deadline.
  sql_result await_result(int was_sent, std::size_t bytes);
  [[noreturn]] void lose(const std::string& why);

  std::string url_;
  std::string shown_;
  bool is_pinned_ = false;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  /// The name of each statement on this connection.
  std::map<std::string, std::string> prepared_;
};

} // namespace troupe::storage
