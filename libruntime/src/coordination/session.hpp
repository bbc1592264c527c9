#pragma once

#include <functional>
#include <map>
#include <set>

#include "coordination/words.hpp"

namespace troupe::coordinator {

/// A client's side of one of the head's services: its unanswered calls, which go by `Channel`, and
/// its members' heartbeats. Every call completes exactly once. Does no I/O and reads no clock.
///
/// Give it calls, records and events, then `flush`. Callbacks may make further calls.
template <class Channel> class basic_session {
public:
  using completion = std::function<void(const reply&)>;
  /// Hears a member's first failure since it joined, and `ok` when that is over.
  using listener = std::function<void(const status&)>;
  using sender = std::function<void(link_id, outbox<Channel>&)>;

  basic_session(object_id id, instant now, sender send)
      : id_(id), now_(now), away_since_(now), send_(std::move(send)) {}

  /// From now on a caller with that incarnation stands for this one.
  void add_member(const caller& who, listener hear);
  void drop_member(std::uint64_t incarnation);

  /// A `timeout` of zero sets no limit. Gives the call's number, for `abandon`.
  template <class What> // NOLINTNEXTLINE(performance-unnecessary-value-param): `done` is moved.
  std::uint64_t call(caller from, What what, std::chrono::nanoseconds timeout, completion done) {
    pending next{.incarnation = from.incarnation, .kind = kind_of(what)};
    next.done = std::move(done);
    if constexpr (std::is_same_v<What, get_key>)
      next.awaited = what.key;
    if (const auto own = members_.find(from.incarnation); own != members_.end())
      from = own->second.who;
    // A member may go over to a group that has been made anew.
    if (next.kind == call_kind::joining)
      from.group_incarnation = 0;
    next.write = [wish = ask<What>{++newest_, std::move(from), 0, std::move(what)}](
                     outbox<Channel>& out, std::uint64_t patience_ms,
                     std::optional<barrier_time> told) mutable {
      wish.patience_ms = patience_ms;
      wish.told = told;
      out.add(wish);
    };
    return begin(std::move(next), timeout);
  }

  /// Fails the call, if it is unfinished.
  void abandon(std::uint64_t number, const status& why);
  void abandon_all(const status& why);

  void linked(link_id link);
  void link_lost(link_id link);
  void dial_failed(std::string problem) { problem_ = std::move(problem); }
  /// Throws `codec::malformed`.
  void receive(link_id from, std::string_view records);
  void flush();

  void set_time(instant now) { now_ = now; }
  /// No later than this, `tick` must be called. The end of time if there is no need.
  instant next_deadline() const;
  void tick();

private:
  enum class call_kind : std::uint8_t {
    plain,
    joining,
    leaving,
    /// It waits for other members. The service times it out, as only that knows who is missing.
    gathering,
    /// It waits for a key, which a member that has failed might have been the one to insert.
    awaiting,
  };

  struct pending {
    std::uint64_t incarnation;
    call_kind kind;
    completion done{};
    std::string awaited{};
    std::function<void(outbox<Channel>&, std::uint64_t, std::optional<barrier_time>)> write{};
    instant started{};
    std::chrono::nanoseconds timeout{};
    bool sent = false;
    std::optional<barrier_time> told{};
    instant told_at{};
  };

  struct membership {
    caller who;
    listener hear;
    std::chrono::nanoseconds period{};
    /// The end of time unless it has joined.
    instant next_beat = instant::max();
    status failure{};
  };

  template <class What> static call_kind kind_of(const What&) {
    using std::is_same_v;
    return is_same_v<What, join_group>                                   ? call_kind::joining
           : is_same_v<What, reset_member> || is_same_v<What, shut_down> ? call_kind::leaving
           : is_same_v<What, arrive> || is_same_v<What, wait_for_all>    ? call_kind::gathering
                                                                         : call_kind::plain;
  }
  static call_kind kind_of(const get_key& what) {
    return what.wait ? call_kind::awaiting : call_kind::plain;
  }

  std::uint64_t begin(pending next, std::chrono::nanoseconds timeout);
  static instant deadline_of(const pending& each);
  void transmit(pending& each);
  pending take(std::uint64_t number);
  void on(const reply& answer);
  void on(const barrier_terms& news);
  void on(const alarm& news);
  void on(const reached& news);
  void on(pause) { out_.add(resume{}); }
  void set_joined(membership& own, const welcome& terms);
  void schedule_beat(membership& own, instant at);
  instant giving_up() const;

  object_id id_;
  instant now_;
  link_id link_ = link_id::self;
  std::uint64_t connections_ = 0;
  /// Set while the service is out of reach, or cannot store.
  std::optional<instant> away_since_;
  std::string problem_ = "it has not answered";
  sender send_;
  outbox<Channel> out_;

  std::uint64_t newest_ = 0;
  std::map<std::uint64_t, pending> calls_;
  std::set<std::pair<instant, std::uint64_t>> deadlines_;
  std::map<std::uint64_t, membership> members_;
  std::set<std::pair<instant, std::uint64_t>> beats_;
};

using session = basic_session<to_service>;

} // namespace troupe::coordinator
