/// Tables in a PostgreSQL database. Each is `troupe_NAME(key, long_key, value, checksum)`, and has
/// its format's version in `troupe_formats`. `troupe_epochs` has a row for each open epoch.
#pragma once

#include "storage/database_lease.hpp"
#include "storage/table.hpp"

namespace troupe::storage {

/// For a node, which writes under an epoch that the head has opened. It connects at its first use.
std::unique_ptr<table> join_postgres(const std::string& url, table_kind kind);

/// A database, as the one head or `restore` that has it. Each function throws `error`.
class postgres_database {
public:
  /// Takes the lease for itself, and throws if another keeps it.
  explicit postgres_database(const std::string& url);
  /// For a lease that is held.
  postgres_database(const std::string& url, std::shared_ptr<database_lease> lease)
      : server_(url), lease_(std::move(lease)) {}

  const std::string& shown() const { return server_.shown(); }
  bool has(const table_kind& kind) { return version_of(kind).has_value(); }
  /// Makes it if there is none, and closes the epochs of all its earlier writers.
  std::unique_ptr<table> open(table_kind kind);
  /// A new, empty table, which is to take the place of that one.
  std::unique_ptr<table> open_draft(table_kind kind);
  /// Puts the drafts in their places, all at once. Gives the suffix of the earlier tables' new
  /// names, or nothing if there were none.
  std::string adopt_drafts(const std::string& time);

private:
  std::optional<std::string> version_of(const table_kind& kind);
  std::unique_ptr<table> open_as(const std::string& name, table_kind kind);

  postgres_connection server_;
  std::shared_ptr<database_lease> lease_;
  /// By their own names.
  std::map<std::string, table_kind> drafts_;
};

} // namespace troupe::storage
