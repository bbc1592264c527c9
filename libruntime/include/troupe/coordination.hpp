/// Rendezvous for processes that work together: keys, barriers, and news of each other's failures.
/// The service is on a cluster's head, which stores all that it acknowledges. It needs no
/// `runtime`.
///
/// Every method is thread-safe. A blocking call throws `call_failed`, and its `_async` twin gives
/// that through the future. A call takes effect once, even if the head restarts under it. One that
/// is cancelled, or runs out of time, may or may not have.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <troupe/coordination_types.hpp>
#include <troupe/errors.hpp>
#include <troupe/options.hpp>

namespace troupe::coordination {

class call_failed : public error {
public:
  explicit call_failed(coordination::status cause);

  coordination::code code() const { return cause_->code; }
  const coordination::status& status() const { return *cause_; }

private:
  std::shared_ptr<const coordination::status> cause_;
};

struct call_options {
  /// The call then fails with `deadline_exceeded`. Zero sets no limit.
  duration timeout{};
  /// The call then fails with `cancelled`.
  std::stop_token stop{};
};

struct barrier_options {
  /// Who takes part, in any order. Empty for all members.
  std::vector<member_id> members{};
  /// A barrier happens once. To use its id again, as in a loop, give each round a number.
  std::uint64_t generation = 0;
  /// That of the first caller is the deadline for all. Zero sets no limit.
  duration timeout{};
  /// Withdraws this caller alone.
  std::stop_token stop{};
};

struct group_options {
  std::vector<job> jobs{};
  /// A member that has joined fails after this long without a heartbeat.
  duration heartbeat_timeout = std::chrono::seconds(10);
  /// If not zero, `shutdown` is a barrier of all members, with this deadline.
  duration shutdown_timeout{};
  /// A member that failed with `unavailable`, as a silent one does, may join without a `reset`.
  bool rejoin = false;
  /// It stays until it is removed. Otherwise it goes after an hour out of use.
  bool keep = false;
};

struct client_options {
  /// A cluster's config file, or its head's host:port. With neither, tasks and launched programs
  /// get their own cluster, and others that of TROUPE_CLUSTER or else TROUPE_HEAD.
  std::optional<std::string> cluster{};
  std::optional<std::string> head{};
  /// In place of the config's secret, or TROUPE_SECRET_FILE.
  std::optional<std::string> secret_file{};

  auto operator<=>(const client_options&) const = default;
};

namespace detail {
class connection;
class presence;

/// Who makes a call, and through what.
struct origin {
  std::shared_ptr<connection> link;
  std::string group{};
  /// Of a member, or zero.
  std::uint64_t incarnation = 0;
};
} // namespace detail

/// Keys and their values, which may be any bytes. A key is a path: its leading, trailing and
/// repeated slashes do not count, and it may have both a value and keys below it.
class key_store {
public:
  /// Fails with `already_exists` if the key has a value, and keeps that.
  void insert(std::string key, std::string value, const call_options& how = {}) const {
    insert_async(std::move(key), std::move(value), how).get();
  }
  /// Sets the value, whether or not it has one.
  void replace(std::string key, std::string value, const call_options& how = {}) const {
    replace_async(std::move(key), std::move(value), how).get();
  }
  /// Waits until the key has a value.
  std::string get(std::string key, const call_options& how = {}) const {
    return get_async(std::move(key), how).get();
  }
  /// Fails with `not_found` where `get` would wait.
  std::string try_get(std::string key, const call_options& how = {}) const {
    return try_get_async(std::move(key), how).get();
  }
  /// All that is below `directory`, at any depth, sorted by key. "/" gives everything.
  std::vector<entry> list(std::string directory, const call_options& how = {}) const {
    return list_async(std::move(directory), how).get();
  }
  /// As `list`, without the values.
  std::vector<std::string> names(std::string directory, const call_options& how = {}) const {
    return names_async(std::move(directory), how).get();
  }
  /// Removes the key and all below it, if there is any.
  void erase(std::string key, const call_options& how = {}) const {
    erase_async(std::move(key), how).get();
  }

  std::future<void> insert_async(std::string key, std::string value,
                                 const call_options& how = {}) const;
  std::future<void> replace_async(std::string key, std::string value,
                                  const call_options& how = {}) const;
  std::future<std::string> get_async(std::string key, const call_options& how = {}) const;
  std::future<std::string> try_get_async(std::string key, const call_options& how = {}) const;
  std::future<std::vector<entry>> list_async(std::string directory,
                                             const call_options& how = {}) const;
  std::future<std::vector<std::string>> names_async(std::string directory,
                                                    const call_options& how = {}) const;
  std::future<void> erase_async(std::string key, const call_options& how = {}) const;

private:
  friend class client;
  friend class group;
  friend class member;
  explicit key_store(detail::origin from) : from_(std::move(from)) {}

  detail::origin from_;
};

/// One incarnation of a member of a group. From `join` on, heartbeats are sent for it. If it is
/// destroyed before `shutdown` or `reset`, they stop, and it fails as a process that crashed does.
class member {
public:
  member(member&&) noexcept;
  member& operator=(member&&) noexcept;
  ~member();

  const member_id& id() const;
  /// Random, and this object's for life.
  std::uint64_t incarnation() const { return from_.incarnation; }

  /// Gives the group's incarnation. If another incarnation of this member is connected, or it has
  /// failed, this fails with `aborted`, and so does the member.
  std::uint64_t join(const call_options& how = {}) { return join_async(how).get(); }
  /// Sends one more, to learn whether the service still counts this member as connected. Gives the
  /// group's incarnation.
  std::uint64_t heartbeat(const call_options& how = {}) { return heartbeat_async(how).get(); }
  /// Waits, for at most an hour, until every member has called it. Gives the devices of each one's
  /// first call, by job name and then index.
  std::vector<device> wait_for_all(std::vector<std::string> devices = {},
                                   const call_options& how = {}) {
    return wait_for_all_async(std::move(devices), how).get();
  }
  /// Waits until all who take part are waiting. It works without `join` too, but then nobody learns
  /// if this member dies. A barrier that has finished gives the same outcome again at once.
  void barrier(std::string id, const barrier_options& how = {}) {
    barrier_async(std::move(id), how).get();
  }
  /// Has that barrier fail with `cancelled`, for those who wait and those who come later.
  void cancel_barrier(std::string id, std::uint64_t generation = 0, const call_options& how = {}) {
    cancel_barrier_async(std::move(id), generation, how).get();
  }
  /// Fails this member, which the others are told.
  void report_error(code why, std::string message, const call_options& how = {}) {
    report_error_async(why, std::move(message), how).get();
  }
  /// Disconnects the member and clears its error, so that it can join again.
  void reset(const call_options& how = {}) { reset_async(how).get(); }
  /// Leaves the group in good order.
  void shutdown(const call_options& how = {}) { shutdown_async(how).get(); }

  std::future<std::uint64_t> join_async(const call_options& how = {});
  std::future<std::uint64_t> heartbeat_async(const call_options& how = {});
  std::future<std::vector<device>> wait_for_all_async(std::vector<std::string> devices = {},
                                                      const call_options& how = {});
  std::future<void> barrier_async(std::string id, const barrier_options& how = {});
  std::future<void> cancel_barrier_async(std::string id, std::uint64_t generation = 0,
                                         const call_options& how = {});
  std::future<void> report_error_async(code why, std::string message, const call_options& how = {});
  std::future<void> reset_async(const call_options& how = {});
  std::future<void> shutdown_async(const call_options& how = {});

  /// The first failure, its own or another member's, that it has heard of since it joined.
  std::optional<status> failure() const;
  /// Has `handler` called with each such failure, on a thread of its own. It replaces any other,
  /// and must not throw. The destructor waits for it to return.
  void on_failure(std::function<void(const status&)> handler);

  /// The group's keys. A `get` through these fails once this member has a `failure`, as the key
  /// may then never come.
  key_store keys() const { return key_store(from_); }

private:
  friend class group;
  member(detail::origin from, member_id id);

  detail::origin from_;
  std::unique_ptr<detail::presence> presence_;
};

/// A name for a fixed set of members, with keys and barriers of their own.
class group {
public:
  const std::string& name() const { return from_.group; }

  /// Every member may call it: it succeeds if the group exists with the same options, and fails
  /// with `already_exists` if with others. A group whose members have all shut down is made anew,
  /// unless it has `keep`.
  void create(const group_options& options, const call_options& how = {}) const {
    create_async(options, how).get();
  }
  /// Removes it, if it exists, with all that it holds. Its members and waiting calls get `aborted`.
  void remove(const call_options& how = {}) const { remove_async(how).get(); }
  /// Every member, by job name and then index.
  std::vector<member_report> report(const call_options& how = {}) const {
    return report_async(how).get();
  }

  std::future<void> create_async(const group_options& options, const call_options& how = {}) const;
  std::future<void> remove_async(const call_options& how = {}) const;
  std::future<std::vector<member_report>> report_async(const call_options& how = {}) const;

  /// A new incarnation, which has not joined yet.
  coordination::member member(member_id id) const { return {from_, std::move(id)}; }
  key_store keys() const { return key_store(from_); }

private:
  friend class client;
  explicit group(detail::origin from) : from_(std::move(from)) {}

  detail::origin from_;
};

/// A connection to the head, which is made again whenever it is lost. Its copies, and all that is
/// made from them, share it. When the last of those goes, unfinished calls fail with `cancelled`.
class client {
public:
  /// Throws `error` if no cluster is named or its config is bad. Throws `cluster_unreachable` if
  /// the head does not answer, but not in that cluster's own tasks and ranks, whose calls wait for
  /// it.
  explicit client(const client_options& options = {});

  /// The keys of the whole cluster, which stay until they are erased.
  key_store keys() const { return key_store({link_}); }
  /// Throws `call_failed` for an empty name. The group need not exist yet.
  coordination::group group(std::string name) const;
  /// For a program that `troupe launch` has started: its rank, as a member of job "rank" in a group
  /// of all ranks. It has not joined yet. Throws `error` in any other program.
  coordination::member launched_member(const call_options& how = {}) const;

  std::vector<group_summary> groups(const call_options& how = {}) const {
    return groups_async(how).get();
  }
  std::future<std::vector<group_summary>> groups_async(const call_options& how = {}) const;

private:
  std::shared_ptr<detail::connection> link_;
};

/// One client for each cluster that it is asked about. To own one, construct a `client`.
class client_cache {
public:
  /// The same client each time, which lives as long as the cache. Throws as `client` does.
  const client& get(const client_options& target = {});

private:
  std::mutex mutex_;
  std::map<client_options, client> clients_;
};

} // namespace troupe::coordination
