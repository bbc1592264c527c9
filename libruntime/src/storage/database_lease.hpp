#pragma once

#include <atomic>
#include <thread>

#include "core/limits.hpp"
#include "core/time.hpp"
#include "storage/postgres_connection.hpp"

namespace troupe::storage {

/// The right to be a database's one head, which is the row of `troupe_lease`. Taking it closes
/// every epoch, so whoever had it before can write nothing more, whatever any clock says. Only the
/// server's clock says when it has run out.
class database_lease {
public:
  /// It is taken at once from the same `holder`, which must mean that the process that had it is
  /// gone. An empty one is the same as no other.
  explicit database_lease(const std::string& url, std::string holder = {},
                          std::chrono::seconds length = limits::node_silence);
  database_lease(const database_lease&) = delete;
  database_lease& operator=(const database_lease&) = delete;
  ~database_lease() { release(); }

  /// Once either has succeeded, a thread renews it. The first takes a database in which nothing is
  /// stored only if it `may_be_first`. The second waits for it to run out. Both throw `error`.
  bool try_take(bool may_be_first);
  void take();
  void release();

  // These are thread-safe.
  /// Nobody else can have taken it yet.
  bool is_held() const { return steady_clock::now() < held_until_.load(); }
  bool is_taken_over() const { return is_taken_over_; }
  /// SQL that fails its transaction once another has taken it, and until that ends lets none.
  std::string guard() const;

private:
  /// Runs a statement that extends it. False if that has found no row.
  bool extend(const char* statement, sql_parameters more);
  void keep(const std::stop_token& stop);

  postgres_connection server_;
  std::string holder_;
  std::chrono::milliseconds length_;
  bool has_table_ = false;
  std::atomic<std::int64_t> term_ = 0;
  std::atomic<instant> held_until_{};
  std::atomic<bool> is_taken_over_ = false;
  std::jthread keeper_;
};

} // namespace troupe::storage
