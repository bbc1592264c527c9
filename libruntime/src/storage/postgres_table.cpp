#include "storage/postgres_table.hpp"

#include <deque>

#include <fmt/core.h>
#include <xxhash.h>

#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe::storage {
namespace {

using protocol::storage_fault;

/// An index takes keys of up to a third of a page. A longer one is cut and given its hash, and is
/// whole in `long_key`.
constexpr std::size_t longest_indexed_key = 2 * limits::kib;

/// The server takes no message of a gigabyte.
constexpr std::uint64_t largest_commit = 768 * limits::mib;

std::string indexed(std::string_view key) {
  if (key.size() <= longest_indexed_key)
    return std::string(key);
  const auto hash = XXH3_128bits(key.data(), key.size());
  return std::string(key.substr(0, longest_indexed_key)) +
         to_string(object_id{hash.high64, hash.low64});
}

std::string name_of(const table_kind& kind) { return std::string("troupe_") + kind.name; }

/// It is one statement, so a writer that is paused holds no lock. The serial number refuses a
/// commit that was given up for lost, if that arrives behind a later one.
constexpr const char* commit_statement = R"(
WITH admitted AS (
  UPDATE troupe_epochs SET serial = $2::bigint WHERE epoch = $1::bigint AND serial < $2 RETURNING 1),
erased AS (
  DELETE FROM {0} WHERE key = ANY($3::bytea[]) AND EXISTS (SELECT FROM admitted)),
cleared AS (
  DELETE FROM {0} USING unnest($4::bytea[], $5::bytea[]) AS r(first, past)
  WHERE key >= first AND key < past AND key <> ALL($6::bytea[]) AND EXISTS (SELECT FROM admitted)),
written AS (
  INSERT INTO {0} SELECT * FROM unnest($6, $7::bytea[], $8::bytea[], $9::bigint[])
  WHERE EXISTS (SELECT FROM admitted)
  ON CONFLICT (key) DO UPDATE SET value = excluded.value, checksum = excluded.checksum)
SELECT FROM admitted)";

constexpr const char* scan_statement = R"(
SELECT place, key, long_key, value, checksum
FROM unnest($1::bytea[], $2::bytea[], $3::bigint[], $4::bigint[])
  WITH ORDINALITY AS r(first, past, most_rows, most_bytes, place),
LATERAL (
  SELECT *, sum(octet_length(value)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) AS bytes
  FROM {0} WHERE key >= first AND key < past ORDER BY key LIMIT most_rows) AS found
WHERE bytes - octet_length(value) < most_bytes)";

/// Owns the bytes that a list of parameters views.
class byte_list {
public:
  void add(std::string bytes) { views.emplace_back(owned_.emplace_back(std::move(bytes))); }
  std::vector<std::string_view> views;

private:
  std::deque<std::string> owned_;
};

class postgres_table final : public table {
public:
  /// `own` stands for the head's epoch.
  postgres_table(const std::string& url, const std::string& name, std::int64_t own)
      : server_(url), name_(name), own_(own), commit_(fmt::format(commit_statement, name)),
        scan_(fmt::format(scan_statement, name)) {}

  std::vector<protocol::rows> scan(std::span<const range> wanted) override {
    std::vector<protocol::rows> found(wanted.size());
    if (wanted.empty())
      return found;
    byte_list firsts, ends;
    std::vector<std::int64_t> most_rows, most_bytes;
    for (const auto& each : wanted) {
      firsts.add(each.after.empty() ? indexed(each.prefix) : indexed(each.after) + '\0');
      ends.add(end_of(indexed(each.prefix)));
      most_rows.push_back(static_cast<std::int64_t>(each.most_rows));
      most_bytes.push_back(static_cast<std::int64_t>(each.most_bytes));
    }
    const auto rows = server_.run(
        scan_, sql_parameters().add(firsts.views).add(ends.views).add(most_rows).add(most_bytes));
    for (int at = 0; at < rows.size(); ++at) {
      const auto key = rows.bytes(at, rows.bytes(at, 2).empty() ? 1 : 2);
      if (checksum_of(key, rows.bytes(at, 3)) != rows.number(at, 4))
        damaged("a checksum is wrong");
      found.at(static_cast<std::size_t>(rows.number(at, 0) - 1))
          .push_back({std::string(key), std::string(rows.bytes(at, 3))});
    }
    return found;
  }

  void commit(epoch writer, const std::vector<change>& changes) override try {
    const auto number = writer == epoch::head ? own_ : static_cast<std::int64_t>(writer);
    // After a failure, only a write makes sure that the failed one will not arrive.
    const auto admitted = changes.empty() && table::trouble().empty()
                              ? server_.run("SELECT FROM troupe_epochs WHERE epoch = $1::bigint",
                                            sql_parameters().add(number))
                              : write(number, changes);
    if (admitted.size() == 0)
      writer == epoch::head ? taken_over() : fenced();
    set_trouble({});
  } catch (const error& problem) {
    set_trouble(problem.what());
    throw;
  }

  void admit_only(const std::set<epoch>& writers) override {
    std::vector<std::int64_t> numbers;
    numbers.reserve(writers.size());
    for (const auto each : writers)
      numbers.push_back(static_cast<std::int64_t>(each));
    const auto admitted = server_.run(
        R"(WITH admitted AS (
             UPDATE troupe_epochs SET serial = $3::bigint WHERE epoch = $2::bigint AND serial < $3
             RETURNING holder),
           closed AS (
             DELETE FROM troupe_epochs USING admitted WHERE troupe_epochs.holder = admitted.holder
             AND epoch <> ALL($1::bigint[]) AND epoch <> $2),
           opened AS (
             INSERT INTO troupe_epochs SELECT unnest($1), holder, 0 FROM admitted
             ON CONFLICT DO NOTHING)
           SELECT FROM admitted)",
        sql_parameters().add(numbers).add(own_).add(++serial_));
    if (admitted.size() == 0)
      taken_over();
  }

  std::unique_ptr<table> snapshot() override {
    auto made = std::make_unique<postgres_table>(server_.url(), name_, own_);
    made->server_.run("SET idle_in_transaction_session_timeout = 0; "
                      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1");
    made->server_.pin();
    return made;
  }

private:
  [[noreturn]] void taken_over() const {
    throw table_error(storage_fault::fenced, "another head has taken over " + server_.shown());
  }

  sql_result write(std::int64_t writer, const std::vector<change>& changes) {
    byte_list erased, firsts, ends, keys;
    std::vector<std::string_view> long_keys, values;
    std::vector<std::int64_t> checksums;
    std::uint64_t bytes = 0;
    const auto counts = lasting(changes);
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const auto& [key, value, is_prefix] = changes[i];
      if (!counts[i])
        continue;
      (value ? keys : is_prefix ? firsts : erased).add(indexed(key));
      if (is_prefix)
        ends.add(end_of(indexed(key)));
      if (!value)
        continue;
      long_keys.push_back(key.size() > longest_indexed_key ? key : std::string_view());
      values.emplace_back(*value);
      bytes += key.size() + value->size();
      checksums.push_back(checksum_of(key, *value));
    }
    if (bytes > largest_commit)
      throw table_error(storage_fault::full,
                        server_.shown() + " takes no write of over " + format_size(largest_commit));
    sql_parameters given;
    given.add(writer).add(++serial_).add(erased.views).add(firsts.views).add(ends.views);
    return server_.run(commit_, given.add(keys.views).add(long_keys).add(values).add(checksums));
  }

  [[noreturn]] void damaged(const std::string& how) const override {
    throw error(
        fmt::format("table {} of {} is damaged ({}), and is left as it is; restore a backup", name_,
                    server_.shown(), how));
  }

  postgres_connection server_;
  std::string name_;
  std::int64_t own_;
  std::int64_t serial_ = 0;
  std::string commit_;
  std::string scan_;
};

} // namespace

std::unique_ptr<table> join_postgres(const std::string& url, table_kind kind) {
  return std::make_unique<postgres_table>(url, name_of(kind), 0);
}

postgres_database::postgres_database(const std::string& url)
    : postgres_database(url, std::make_shared<database_lease>(url)) {
  lease_->take();
}

std::optional<std::string> postgres_database::version_of(const table_kind& kind) {
  const auto found = server_.run(
      fmt::format("SELECT version FROM troupe_formats WHERE name = '{}'", name_of(kind)));
  return found.size() > 0 ? std::optional(std::string(found.bytes(0, 0))) : std::nullopt;
}

std::unique_ptr<table> postgres_database::open(table_kind kind) {
  const auto name = name_of(kind);
  if (const auto stored = version_of(kind)) {
    readable_version(*stored, kind, fmt::format("table {} of {}", name, shown()));
    // It must not be made anew.
    server_.run(fmt::format("SELECT FROM {} LIMIT 0", name));
  }
  return open_as(name, kind);
}

std::unique_ptr<table> postgres_database::open_as(const std::string& name, table_kind kind) {
  const auto own = static_cast<std::int64_t>(random_id().high >> 1U);
  // The room left in each page lets a row be replaced with no change to the index.
  server_.run(
      lease_->guard() +
      fmt::format("CREATE TABLE IF NOT EXISTS {0}(key bytea CONSTRAINT troupe_key_{1} PRIMARY KEY, "
                  "long_key bytea NOT NULL, value bytea NOT NULL, checksum bigint NOT NULL) "
                  "WITH (fillfactor = 50);"
                  "INSERT INTO troupe_formats VALUES ('{0}', {2}) ON CONFLICT (name) DO UPDATE SET "
                  "version = {2};"
                  "DELETE FROM troupe_epochs WHERE holder = '{0}';"
                  "INSERT INTO troupe_epochs VALUES ({1}, '{0}', 0)",
                  name, own, kind.format_version));
  return std::make_unique<postgres_table>(server_.url(), name, own);
}

std::unique_ptr<table> postgres_database::open_draft(table_kind kind) {
  const auto name = name_of(kind) + "_draft";
  drafts_.insert_or_assign(name, kind);
  server_.run("DROP TABLE IF EXISTS " + name);
  return open_as(name, kind);
}

std::string postgres_database::adopt_drafts(const std::string& time) {
  const auto suffix = "_before_" + time;
  bool has_earlier = false;
  std::string statements = lease_->guard() + "DELETE FROM troupe_epochs;";
  for (const auto& [draft, kind] : drafts_) {
    has_earlier = has_earlier || has(kind);
    statements += fmt::format("ALTER TABLE IF EXISTS {0} RENAME TO {0}{2};"
                              "ALTER TABLE {1} RENAME TO {0};"
                              "DELETE FROM troupe_formats WHERE name = '{0}';"
                              "UPDATE troupe_formats SET name = '{0}' WHERE name = '{1}';",
                              name_of(kind), draft, suffix);
  }
  server_.run(statements);
  return has_earlier ? suffix : "";
}

} // namespace troupe::storage
