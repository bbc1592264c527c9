/// What a process tells its session with one of the head's services.
#pragma once

#include <atomic>
#include <functional>
#include <variant>

#include "coordination/words.hpp"

namespace troupe::coordinator {

using completion = std::function<void(const reply&)>;
/// Hears a member's first failure since it joined, and `ok` when that is over.
using listener = std::function<void(const status&)>;

enum class call_kind : std::uint8_t {
  plain,
  joining,
  leaving,
  /// It makes room, and so is sent even while the service cannot store.
  erasing,
  /// It waits for other members. The service times it out, as only that knows who is missing.
  gathering,
  /// It waits for a key, which a member that has failed might have been the one to insert.
  awaiting,
};

template <class What> call_kind kind_of(const What&) {
  using std::is_same_v;
  return is_same_v<What, join_group>                                    ? call_kind::joining
         : is_same_v<What, reset_member> || is_same_v<What, shut_down>  ? call_kind::leaving
         : is_same_v<What, erase_keys> || is_same_v<What, remove_group> ? call_kind::erasing
         : is_same_v<What, arrive> || is_same_v<What, wait_for_all>     ? call_kind::gathering
                                                                        : call_kind::plain;
}
inline call_kind kind_of(const get_key& what) {
  return what.wait ? call_kind::awaiting : call_kind::plain;
}

template <class Channel> struct session_call {
  static inline std::atomic<std::uint64_t> last_number = 0;

  /// A `timeout` of zero sets no limit.
  template <class What>
  session_call(caller from, What what, std::chrono::nanoseconds timeout, completion done)
      : from(std::move(from)), kind(kind_of(what)), timeout(timeout), done(std::move(done)) {
    if constexpr (std::is_same_v<What, get_key>)
      awaited = what.key;
    write = [wish = ask<What>{0, {}, 0, std::move(what)}](
                outbox<Channel>& out, const session_call& self, std::uint64_t patience_ms,
                std::optional<barrier_time> told) mutable {
      wish.number = self.number;
      wish.from = self.from;
      wish.patience_ms = patience_ms;
      wish.told = told;
      out.add(wish);
    };
  }

  std::uint64_t number = ++last_number;
  caller from;
  call_kind kind;
  std::chrono::nanoseconds timeout;
  completion done;
  std::string awaited;
  std::function<void(outbox<Channel>&, const session_call&, std::uint64_t,
                     std::optional<barrier_time>)>
      write;
};

/// Fails the call, if it is unfinished.
struct abandon_call {
  std::uint64_t number;
  status why;
};

struct abandon_calls {
  status why;
};

/// From now on, calls that carry the incarnation of `who` are sent as that member.
struct add_member {
  caller who;
  listener hear;
};

struct drop_member {
  std::uint64_t incarnation;
};

struct linked {
  link_id link;
};

struct dial_failed {
  std::string problem;
};

template <class Channel>
using session_command = std::variant<session_call<Channel>, abandon_call, abandon_calls, add_member,
                                     drop_member, linked, dial_failed>;

} // namespace troupe::coordinator
