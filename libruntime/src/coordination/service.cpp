#include "coordination/service.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::coordinator {
namespace {

constexpr std::chrono::milliseconds retry_pause{500};

template <class What>
concept about_keys = requires(key_space& keys, ticket call, What wish) {
  keys.on(call, wish);
};

} // namespace

void service::load(std::string_view key, std::string_view value) {
  const auto row = codec::decode<row_key>(key);
  if (row.kind == row_kind::receipt)
    return sessions_.load_receipt(row, value);
  if (row.kind == row_kind::key && row.group.empty())
    return shared_keys_.load(row.name, value);
  if (const auto found = groups_.find(row.group); found != groups_.end())
    return found->second.load(row, value);
  auto stored = codec::decode<stored_group>(value);
  if (row.kind != row_kind::group || !check_rules(row.group, stored.rules).ok())
    throw codec::malformed();
  groups_.try_emplace(row.group, row.group, std::move(stored), sessions_, now_);
}

void service::start(instant now, effects& outside) {
  now_ = now;
  outside_ = &outside;
  sessions_.start(outside);
  for (auto& [name, each] : groups_) {
    each.start();
    note_deadlines(each);
  }
}

void service::note_deadlines(const group& changed) {
  next_deadline_ = std::min(next_deadline_, changed.next_deadline());
  sweeps_wanted_ = sweeps_wanted_ || changed.needs_sweeps();
}

std::pair<group*, status> service::group_of(const caller& from) {
  const auto found = groups_.find(from.group);
  if (from.group_incarnation != 0 &&
      (found == groups_.end() || found->second.stored().incarnation != from.group_incarnation))
    return {nullptr,
            {code::aborted,
             fmt::format("the group {} that {} joined is gone: it was removed, or the head has "
                         "lost its state",
                         quoted_text(from.group), to_string(from.member))}};
  if (found == groups_.end())
    return {nullptr, {code::not_found, "there is no group " + quoted_name(from.group)}};
  return {&found->second, {}};
}

template <class What> void service::carry_out(ticket call, const ask<What>& wish) {
  if constexpr (about_keys<What>)
    if (wish.from.group.empty())
      return shared_keys_.on(call, wish.what);
  const auto [own, missing] = group_of(wish.from);
  if (own == nullptr)
    return sessions_.answer(call, missing);
  if constexpr (std::is_same_v<What, report_group>) {
    return sessions_.answer(call, {}, pack(own->report()));
  } else if constexpr (about_keys<What>) {
    own->keys().on(call, wish.what);
  } else {
    const auto [member, stranger] = own->identify(wish.from);
    if (!stranger.ok())
      return sessions_.answer(call, stranger);
    own->on(call, member, wish);
  }
  own->touch();
  note_deadlines(*own);
}

template <class What> void service::on(link_id from, ask<What>&& wish) {
  if (const ticket call{from, wish.number}; sessions_.admit(call))
    carry_out(call, std::move(wish));
}

void service::receive(link_id from, std::string_view records) {
  to_service::read(records,
                   [&](auto&& record) { this->on(from, std::forward<decltype(record)>(record)); });
}

void service::on(link_id from, const beat& sign) {
  if (!sessions_.knows(from))
    return;
  const auto [own, missing] = group_of(sign.from);
  const auto [member, problem] =
      own != nullptr ? own->identify(sign.from) : std::pair(rank{}, missing);
  if (own == nullptr || !problem.ok())
    return sessions_.raise(from, {sign.from.incarnation, problem});
  own->on(from, member, sign);
  note_deadlines(*own);
}

void service::carry_out(ticket call, ask<create_group> wish) {
  const auto& name = wish.from.group;
  auto& rules = wish.what;
  if (auto problem = check_rules(name, rules); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  std::ranges::sort(rules.jobs, {}, &coordination::job::name);
  if (const auto old = groups_.find(name); old != groups_.end()) {
    const auto& old_rules = old->second.stored().rules;
    if (!old_rules.keep && old->second.all_have_left()) {
      remove(old);
    } else if (old_rules == rules) {
      old->second.touch();
      return sessions_.acknowledge(call);
    } else {
      return sessions_.answer(
          call, {code::already_exists,
                 fmt::format("group {} exists with other {}; remove it, or take another name",
                             quoted_text(name),
                             old_rules.jobs == rules.jobs
                                 ? "options"
                                 : "members (" + member_list(old_rules.jobs).describe() + ')')});
    }
  }
  if (groups_.size() >= limits::groups)
    return sessions_.answer(
        call,
        {code::resource_exhausted,
         fmt::format("there are {} groups, which is the limit; remove some", limits::groups)});
  const stored_group stored{std::move(rules), outside_->new_incarnation()};
  sessions_.store({row_kind::group, name}, pack(stored));
  note_deadlines(groups_.try_emplace(name, name, stored, sessions_, now_).first->second);
  sessions_.acknowledge(call);
}

void service::carry_out(ticket call, const ask<remove_group>& wish) {
  if (const auto found = groups_.find(wish.from.group); found != groups_.end())
    remove(found);
  sessions_.acknowledge(call);
}

void service::carry_out(ticket call, const ask<list_groups>&) {
  sessions_.answer(call, {}, pack(overview()));
}

std::vector<coordination::group_summary> service::overview() const {
  std::vector<coordination::group_summary> all;
  all.reserve(groups_.size());
  for (const auto& [name, each] : groups_)
    all.push_back(each.summary());
  return all;
}

service::group_table::iterator service::remove(group_table::iterator doomed) {
  doomed->second.close({code::aborted, "group " + quoted_text(doomed->first) + " was removed"});
  return groups_.erase(doomed);
}

void service::committed(const std::string& problem) {
  sessions_.committed(problem);
  if (sessions_.needs_retry()) {
    next_retry_ = now_ + retry_pause;
    next_deadline_ = std::min(next_deadline_, next_retry_);
  }
}

void service::tick() {
  if (now_ < next_deadline_)
    return;
  if (sessions_.needs_retry() && now_ >= next_retry_)
    sessions_.retry();
  next_deadline_ = sessions_.needs_retry() ? next_retry_ : instant::max();
  for (auto& [name, each] : groups_) {
    each.tick();
    note_deadlines(each);
  }
}

void service::flush() {
  tick();
  sessions_.flush();
}

void service::sweep() {
  sessions_.sweep();
  sweeps_wanted_ = false;
  for (auto each = groups_.begin(); each != groups_.end();) {
    if (each->second.sweep())
      each = remove(each);
    else
      note_deadlines((each++)->second);
  }
}

} // namespace troupe::coordinator
