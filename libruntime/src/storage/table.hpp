#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string_view>

#include <troupe/errors.hpp>

#include "protocol/rows.hpp"

namespace troupe::storage {

using protocol::change;
using protocol::epoch;
using protocol::range;

/// Which of the head's tables it is.
struct table_kind {
  /// Such as "state".
  const char* name;
  int format_version;
  /// What would be lost with it, such as "durable actors".
  const char* contents;
};

/// Names the place and the cause.
class table_error : public error {
public:
  table_error(protocol::storage_fault fault, const std::string& text) : error(text), fault(fault) {}
  protocol::storage_fault fault;
};

/// Where state lasts: keys and their values, in SQLite or PostgreSQL. Unless a function says that
/// it is thread-safe, it needs `in_use`, and may throw `error`.
class table {
public:
  using visitor = std::function<void(std::string_view key, std::string_view value)>;

  virtual ~table() = default;

  /// The rows of each range.
  virtual std::vector<protocol::rows> scan(std::span<const range> wanted) = 0;
  /// Makes all of the changes, in order, or none. It returns once a loss of power would not undo
  /// them. Even with no changes, it throws if the writer's epoch is closed.
  virtual void commit(epoch writer, const std::vector<change>& changes) = 0;
  /// Opens those epochs, and closes all others but the head's. This and the next are only for a
  /// whole table in a database.
  virtual void admit_only(const std::set<epoch>& writers);
  /// Another connection, whose scans see this moment however long they take.
  virtual std::unique_ptr<table> snapshot();

  /// Set while it has the format of an earlier release, which lasts until the first commit.
  virtual std::optional<int> earlier_version() const { return std::nullopt; }

  /// Why that many more bytes would not fit, or nothing. It writes nothing. Thread-safe.
  virtual std::string refusal(std::uint64_t) const { return {}; }
  /// Why the last commit has failed, or else why nothing more would fit, or nothing. Thread-safe.
  virtual std::string trouble() const;

  std::optional<std::string> get(const std::string& key);
  bool has_prefix(const std::string& prefix);
  /// In the order of the keys. `visit` may throw `codec::malformed`.
  void read_all(const visitor& visit, const std::string& prefix = {});
  /// The same, but it takes `in_use` itself, for a page at a time, so that commits go on.
  void read_in_turns(const visitor& visit, const std::string& prefix);
  /// Commits as the head, and takes `in_use` itself.
  void commit_in_turn(const std::vector<change>& changes);
  /// It takes `in_use` itself, and gives what would be thrown.
  protocol::round_done run(const protocol::storage_round& work);

  std::mutex in_use;

protected:
  /// Throws the error that says so.
  [[noreturn]] virtual void damaged(const std::string& how) const;
  [[noreturn]] static void fenced();
  void set_trouble(std::string text);

private:
  std::vector<protocol::rows> scan_around_damage(std::span<const range> wanted);
  void read_pages(const visitor& visit, const std::string& prefix, bool takes_turns);

  mutable std::mutex trouble_mutex_;
  std::string trouble_;
};

/// Commits the rows that it is given, about 16 MiB at a time.
class bulk_writer {
public:
  explicit bulk_writer(table& into) : into_(into) {}

  void add(std::string_view key, std::string_view value);
  void finish();

private:
  table& into_;
  std::vector<change> pending_;
  std::size_t bytes_ = 0;
};

/// The version that is stored in that `place`. Throws `error` if it is a later release's.
int readable_version(std::string_view stored, const table_kind& kind, const std::string& place);

/// Gives each of some rows to its argument.
using row_source = std::function<void(const table::visitor&)>;

/// For a service whose state ends with its process.
class no_table final : public table {
public:
  std::vector<protocol::rows> scan(std::span<const range> wanted) override {
    return std::vector<protocol::rows>(wanted.size());
  }
  void commit(epoch, const std::vector<change>&) override {}
};

/// Of a row. Neither database would notice a changed byte by itself.
std::int64_t checksum_of(std::string_view key, std::string_view value);

/// A key that follows all with that prefix, and precedes every other that follows it.
std::string end_of(std::string prefix);

/// For each change: whether it counts, as no later one undoes it.
std::vector<bool> lasting(const std::vector<change>& changes);
void drop_superseded(std::vector<change>& changes);

} // namespace troupe::storage
