// Who is connected, and who has failed.
#include <fmt/core.h>

#include "coordination/group.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::coordinator {

coordination::member_state group::state_of(rank member) const {
  const auto found = members_.find(member);
  return found == members_.end() ? member_state::disconnected : found->second.state;
}

void group::save(rank member) {
  sessions_.store({row_kind::member, name_, {}, member}, pack<stored_member>(members_.at(member)));
}

void group::set_deadline(rank member, std::optional<std::chrono::nanoseconds> after) {
  auto& deadline = members_.at(member).deadline;
  if (deadline)
    member_deadlines_.erase({*deadline, member});
  deadline.reset();
  if (after)
    member_deadlines_.emplace(deadline.emplace(now_ + *after), member);
}

bytes_ptr group::pack_welcome(bool again) const {
  return pack(welcome{stored_.incarnation, stored_.rules.heartbeat_ms, again});
}

status group::first_failure() const {
  for (const auto member : gone_)
    if (state_of(member) == member_state::failed && !member_list_.is_recoverable(member))
      return members_.at(member).error;
  return {};
}

status group::check_superseded(rank member, const caller& from) const {
  const auto found = members_.find(member);
  if (from.group_incarnation == 0 || found == members_.end() ||
      found->second.incarnation == from.incarnation)
    return {};
  return {code::aborted, "another incarnation has joined as " + name_of(member)};
}

void group::on(ticket call, rank member, const ask<join_group>& wish) {
  auto& own = members_[member];
  if (own.state == member_state::connected && own.incarnation != wish.from.incarnation)
    fail(member, code::aborted, "a second incarnation tried to join as " + name_of(member));
  if (own.state == member_state::failed &&
      !(stored_.rules.rejoin && own.error.code == code::unavailable))
    return sessions_.acknowledge(
        call, {code::aborted,
               fmt::format("{} has failed, and cannot join until it is reset: {}", name_of(member),
                           describe(own.error)),
               own.error.origin});
  const bool again = own.state == member_state::connected;
  if (!again) {
    // A member that returns is part of a recovery, in which the others may not be reset yet.
    own.news = own.incarnation == 0 && !stored_.rules.rejoin ? first_failure() : status{};
    own.state = member_state::connected;
    own.incarnation = wish.from.incarnation;
    own.error = {};
    own.left = false;
    gone_.erase(member);
    if (own.news.ok())
      unaware_.insert(member);
    save(member);
  }
  hear(call.link, member, wish.from);
  sessions_.acknowledge(call, {}, pack_welcome(again));
}

status group::hear(link_id link, rank member, const caller& from) {
  const auto found = members_.find(member);
  if (state_of(member) == member_state::disconnected)
    return found != members_.end() && found->second.deadline
               ? status{}
               : status{code::invalid_argument, name_of(member) + " is not connected"};
  auto& own = found->second;
  if (own.state == member_state::connected && own.incarnation != from.incarnation)
    fail(member, code::aborted, "a second incarnation sent a heartbeat as " + name_of(member));
  if (own.state == member_state::connected) {
    own.link = link;
    set_deadline(member, from_ms(stored_.rules.heartbeat_ms));
  }
  return own.error;
}

void group::on(ticket call, rank member, const ask<heartbeat>& wish) {
  sessions_.answer(call, hear(call.link, member, wish.from), pack_welcome());
}

void group::on(link_id link, rank member, const beat& sign) {
  // A member that was only paused, and has been replaced, must not take its successor down.
  auto cause = check_superseded(member, sign.from);
  if (cause.ok())
    cause = hear(link, member, sign.from);
  // The link by which it was first told may have been lost.
  if (cause.ok() && state_of(member) == member_state::connected)
    cause = members_.at(member).news;
  if (!cause.ok())
    sessions_.raise(link, {sign.from.incarnation, std::move(cause)});
}

void group::on(ticket call, rank member, const ask<report_error>& wish) {
  if (wish.what.why == code::ok)
    return sessions_.answer(call, {code::invalid_argument, "an error's code cannot be ok"});
  if (auto problem = check_superseded(member, wish.from); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  if (state_of(member) != member_state::connected)
    return sessions_.answer(
        call, {code::failed_precondition,
               name_of(member) + (state_of(member) == member_state::failed ? " has failed already"
                                                                           : " is not connected")});
  fail(member, wish.what.why, wish.what.message.substr(0, limits::report_bytes), true);
  sessions_.acknowledge(call);
}

void group::on(ticket call, rank member, const ask<reset_member>& wish) {
  if (auto problem = check_superseded(member, wish.from); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  if (state_of(member) == member_state::disconnected)
    return sessions_.answer(call,
                            {code::failed_precondition, name_of(member) + " is not connected"});
  if (const auto& own = members_.at(member); own.incarnation != wish.from.incarnation)
    sessions_.raise(
        own.link,
        {own.incarnation, {code::aborted, "another incarnation has reset " + name_of(member)}});
  disconnect(member, false);
  break_barriers(member);
  sessions_.acknowledge(call);
}

void group::on(ticket call, rank member, const ask<shut_down>& wish) {
  if (auto problem = check_superseded(member, wish.from); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  if (state_of(member) == member_state::disconnected)
    return sessions_.answer(call,
                            {code::failed_precondition, name_of(member) + " is not connected"});
  if (stored_.rules.shutdown_ms > 0)
    return enter(call, member, {}, {}, stored_.rules.shutdown_ms, wish.told);
  disconnect(member, true);
  break_barriers(member);
  sessions_.acknowledge(call);
}

void group::fail(rank member, code why, std::string message, bool reported) {
  const status cause{why, std::move(message), member_list_.id_of(member), reported};
  observe::log(level::warn, "in group {}, {}", quoted_text(name_), describe(cause));
  mark_failed(member, cause);
  if (!member_list_.is_recoverable(member)) {
    for (const auto other : std::exchange(unaware_, {})) {
      auto& told = members_.at(other);
      told.news = cause;
      save(other);
      sessions_.raise(told.link, {told.incarnation, cause});
    }
  }
  break_barriers(member);
}

void group::mark_failed(rank member, status cause) {
  auto& own = members_.at(member);
  own.state = member_state::failed;
  own.error = std::move(cause);
  set_deadline(member, std::nullopt);
  unaware_.erase(member);
  gone_.insert(member);
  save(member);
  sessions_.raise(own.link, {own.incarnation, own.error});
}

void group::disconnect(rank member, bool for_good) {
  auto& own = members_.at(member);
  own.state = member_state::disconnected;
  own.error = own.news = {};
  own.left = for_good;
  set_deadline(member, from_ms(stored_.rules.heartbeat_ms));
  unaware_.erase(member);
  if (for_good)
    gone_.insert(member);
  else
    gone_.erase(member);
  save(member);
}

void group::expire_members() {
  while (earliest(member_deadlines_) <= now_) {
    const auto member = member_deadlines_.begin()->second;
    set_deadline(member, std::nullopt);
    if (state_of(member) == member_state::connected)
      fail(member, code::unavailable,
           name_of(member) + " sent no heartbeat for " +
               in_seconds(from_ms(stored_.rules.heartbeat_ms)));
  }
}

} // namespace troupe::coordinator
