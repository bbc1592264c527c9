#include "coordination/session.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
#include "protocol/data.hpp"

namespace troupe::coordinator {
namespace {

/// How long past its timeout a call waits for the service to say who is missing.
constexpr std::chrono::seconds verdict_wait{1};

} // namespace

template <class Channel> void basic_session<Channel>::carry_out(session_command<Channel> command) {
  std::visit([this](auto& each) { this->on(std::move(each)); }, command);
}

template <class Channel> void basic_session<Channel>::on(add_member added) {
  members_.emplace(added.who.incarnation, membership{added.who, std::move(added.hear)});
}

template <class Channel> void basic_session<Channel>::on(drop_member dropped) {
  schedule_beat(members_.at(dropped.incarnation), instant::max());
  members_.erase(dropped.incarnation);
}

template <class Channel> instant basic_session<Channel>::deadline_of(const pending& each) {
  if (each.timeout.count() == 0)
    return instant::max();
  return each.started + each.timeout +
         (each.kind == call_kind::gathering ? verdict_wait : std::chrono::seconds());
}

template <class Channel> void basic_session<Channel>::on(session_call<Channel> call) {
  const auto number = call.number;
  const auto own = members_.find(call.from.incarnation);
  if (own != members_.end())
    call.from = own->second.who;
  // A member may go over to a group that has been made anew.
  if (call.kind == call_kind::joining)
    call.from.group_incarnation = 0;
  auto& added = calls_.emplace(number, pending{std::move(call), now_}).first->second;
  deadlines_.emplace(deadline_of(added), number);
  if (added.kind == call_kind::awaiting && own != members_.end() && !own->second.failure.ok())
    abandon(number, own->second.failure);
  else if (may_send(added))
    transmit(added);
}

/// No call overtakes another.
template <class Channel> bool basic_session<Channel>::may_send(const pending& each) const {
  const auto is_ahead = [&](const auto& other) {
    return other.first < each.number && !other.second.sent;
  };
  return !away_since_ ||
         (is_greeted_ && each.kind == call_kind::erasing && std::ranges::none_of(calls_, is_ahead));
}

template <class Channel> void basic_session<Channel>::transmit(pending& each) {
  const auto left_of = [this](instant start, std::chrono::nanoseconds length) {
    const std::chrono::nanoseconds least{1};
    return length.count() == 0 ? 0 : to_ms(std::max(least, start + length - now_));
  };
  auto told = each.told;
  if (told)
    told->left_ms = left_of(each.told_at, from_ms(told->left_ms));
  each.write(out_, each, left_of(each.started, each.timeout), told);
  each.sent = true;
}

template <class Channel> auto basic_session<Channel>::take(std::uint64_t number) -> pending {
  auto taken = std::move(calls_.extract(number).mapped());
  deadlines_.erase({deadline_of(taken), number});
  return taken;
}

template <class Channel>
void basic_session<Channel>::abandon(std::uint64_t number, const status& why) {
  if (!calls_.contains(number))
    return;
  const auto taken = take(number);
  // It may have been sent by an earlier link, and have a receipt.
  out_.add(forget{number});
  taken.done({number, why});
}

template <class Channel> void basic_session<Channel>::on(const abandon_calls& order) {
  while (!calls_.empty())
    abandon(calls_.begin()->first, order.why);
}

template <class Channel> void basic_session<Channel>::on(linked news) {
  link_lost(link_);
  link_ = news.link;
  problem_ = "it has not answered";
  greet hello{id_, {}};
  hello.pending.reserve(calls_.size());
  for (const auto& [number, each] : calls_)
    hello.pending.push_back(number);
  out_ = {};
  out_.add(hello);
}

template <class Channel> void basic_session<Channel>::link_lost(link_id link) {
  if (link != link_ || link == link_id::self)
    return;
  link_ = link_id::self;
  is_greeted_ = false;
  problem_ = "its link was lost";
  away_since_ = away_since_.value_or(now_);
  for (auto& [number, each] : calls_)
    each.sent = false;
}

template <class Channel>
void basic_session<Channel>::receive(link_id from, std::string_view records) {
  if (from == link_)
    from_service::read(records, [this](const auto& record) { this->on(record); });
}

template <class Channel> void basic_session<Channel>::on(const reached& news) {
  if (news.trouble.empty()) {
    away_since_.reset();
  } else {
    away_since_ = away_since_.value_or(now_);
    problem_ = news.trouble;
  }
  is_greeted_ = true;
  for (auto& [number, each] : calls_)
    if (!each.sent && may_send(each))
      transmit(each);
  // Heartbeats are sent after the calls, as one of those may be a member's last.
  for (auto& [incarnation, own] : members_)
    if (own.next_beat != instant::max())
      schedule_beat(own, now_);
}

template <class Channel> void basic_session<Channel>::on(const reply& answer) {
  if (answer.kept)
    out_.add(forget{answer.number});
  const auto found = calls_.find(answer.number);
  if (found == calls_.end())
    return;
  if (const auto own = members_.find(found->second.from.incarnation); own != members_.end()) {
    if (found->second.kind == call_kind::joining && answer.outcome.ok())
      set_joined(own->second, unpack<welcome>(answer));
    else if (found->second.kind == call_kind::leaving)
      set_joined(own->second, {});
  }
  take(answer.number).done(answer);
}

template <class Channel> void basic_session<Channel>::on(const barrier_terms& news) {
  if (const auto found = calls_.find(news.number); found != calls_.end()) {
    found->second.told = news.time;
    found->second.told_at = now_;
  }
}

template <class Channel>
void basic_session<Channel>::set_joined(membership& own, const welcome& terms) {
  own.who.group_incarnation = terms.group_incarnation;
  own.period = from_ms(terms.heartbeat_ms) / 2;
  // At once, as the reply may be old, and news for the member may have gone by an earlier link.
  schedule_beat(own, terms.group_incarnation != 0 ? now_ : instant::max());
  if (!terms.again && !std::exchange(own.failure, {}).ok())
    own.hear({});
}

template <class Channel> void basic_session<Channel>::schedule_beat(membership& own, instant at) {
  beats_.erase({std::exchange(own.next_beat, at), own.who.incarnation});
  if (at != instant::max())
    beats_.emplace(at, own.who.incarnation);
}

template <class Channel> void basic_session<Channel>::on(const alarm& news) {
  const auto found = members_.find(news.incarnation);
  if (found == members_.end() || found->second.who.group_incarnation == 0 ||
      !found->second.failure.ok())
    return;
  found->second.failure = news.cause;
  found->second.hear(news.cause);
  std::vector<std::uint64_t> hopeless;
  for (const auto& [number, each] : calls_)
    if (each.from.incarnation == news.incarnation && each.kind == call_kind::awaiting)
      hopeless.push_back(number);
  for (const auto number : hopeless)
    abandon(number, news.cause);
}

template <class Channel> instant basic_session<Channel>::giving_up() const {
  if (!away_since_ || calls_.empty())
    return instant::max();
  return std::max(*away_since_, calls_.begin()->second.started) + limits::placement_wait;
}

template <class Channel> instant basic_session<Channel>::next_deadline() const {
  return std::min({earliest(deadlines_), earliest(beats_), giving_up()});
}

template <class Channel> void basic_session<Channel>::tick() {
  while (earliest(deadlines_) <= now_) {
    const auto number = deadlines_.begin()->second;
    const auto& late = calls_.at(number);
    const auto waited = in_seconds(late.timeout);
    abandon(number,
            {code::deadline_exceeded,
             away_since_ ? fmt::format("the head was of no use for {}: {}", waited, problem_)
             : late.kind == call_kind::awaiting
                 ? fmt::format("key {} did not appear within {}", quoted_text(late.awaited), waited)
                 : "the call did not finish within " + waited});
  }
  while (giving_up() <= now_)
    abandon(calls_.begin()->first,
            {code::unavailable, fmt::format("the head was of no use for {}: {}",
                                            in_seconds(limits::placement_wait), problem_)});
  while (earliest(beats_) <= now_) {
    auto& own = members_.at(beats_.begin()->second);
    if constexpr (Channel::template has<beat>)
      out_.add(beat{own.who});
    schedule_beat(own, now_ + std::max<std::chrono::nanoseconds>(
                                  own.period, limits::least_heartbeat_timeout / 2));
  }
}

template <class Channel> void basic_session<Channel>::flush() {
  tick();
  if (link_ == link_id::self)
    out_ = {};
  else if (!out_.empty())
    send_(link_, out_);
}

template class basic_session<to_service>;
template class basic_session<protocol::ds::to_dispatcher>;

} // namespace troupe::coordinator
