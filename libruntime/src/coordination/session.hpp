#pragma once

#include <set>

#include "coordination/session_commands.hpp"

namespace troupe::coordinator {

/// A client's side of one of the head's services: its unanswered calls, which go by `Channel`, and
/// its members' heartbeats. Every call completes exactly once. Does no I/O and reads no clock.
///
/// Give it commands, records and events, then `flush`. Callbacks may make further calls.
template <class Channel> class basic_session {
public:
  using sender = std::function<void(link_id, outbox<Channel>&)>;

  basic_session(object_id id, instant now, sender send)
      : id_(id), now_(now), away_since_(now), send_(std::move(send)) {}

  void carry_out(session_command<Channel> command);
  void link_lost(link_id link);
  /// Throws `codec::malformed`.
  void receive(link_id from, std::string_view records);
  void flush();

  void set_time(instant now) { now_ = now; }
  /// No later than this, `flush` must be called. The end of time if there is no need.
  instant next_deadline() const;

private:
  void tick();

  struct pending : session_call<Channel> {
    instant started{};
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

  void on(session_call<Channel> call);
  void on(const abandon_call& order) { abandon(order.number, order.why); }
  void on(const abandon_calls& order);
  void on(add_member added);
  void on(drop_member dropped);
  void on(linked news);
  void on(dial_failed news) { problem_ = std::move(news.problem); }
  void abandon(std::uint64_t number, const status& why);
  static instant deadline_of(const pending& each);
  bool may_send(const pending& each) const;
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
  /// Set while the service is out of reach, or cannot store.
  std::optional<instant> away_since_;
  bool is_greeted_ = false;
  std::string problem_ = "it has not answered";
  sender send_;
  outbox<Channel> out_;

  std::map<std::uint64_t, pending> calls_;
  std::set<std::pair<instant, std::uint64_t>> deadlines_;
  std::map<std::uint64_t, membership> members_;
  std::set<std::pair<instant, std::uint64_t>> beats_;
};

using session = basic_session<to_service>;

} // namespace troupe::coordinator
