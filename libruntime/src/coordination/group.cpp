#include "coordination/group.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::coordinator {

std::size_t weight_of(const std::vector<std::string>& devices) {
  std::size_t bytes = 0;
  for (const auto& each : devices)
    bytes += each.size() + sizeof(std::string);
  return bytes;
}

group::group(std::string name, stored_group stored, session_layer& sessions, const instant& now)
    : name_(std::move(name)), stored_(std::move(stored)), sessions_(sessions), now_(now),
      member_list_(stored_.rules.jobs), keys_(name_, sessions) {}

void group::load(const row_key& row, std::string_view value) {
  if (row.kind == row_kind::key)
    return keys_.load(row.name, value);
  if (row.kind == row_kind::barrier) {
    const auto stored = codec::decode<stored_barrier>(value);
    finished_[finished_order_[stored.order] = {row.name, row.number}] = {stored};
    return;
  }
  if (row.kind != row_kind::member || row.number >= member_list_.size())
    throw codec::malformed();
  const auto member = static_cast<rank>(row.number);
  const auto& loaded = members_[member] = {codec::decode<stored_member>(value)};
  if (loaded.state == member_state::failed || loaded.left)
    gone_.insert(member);
  if (loaded.state == member_state::connected && loaded.news.ok())
    unaware_.insert(member);
  if (loaded.devices) {
    ++with_devices_;
    device_bytes_ += weight_of(*loaded.devices);
    sessions_.note_loaded(weight_of(*loaded.devices));
  }
}

void group::start() {
  for (const auto& [member, each] : members_)
    if (each.state != member_state::failed && each.incarnation != 0)
      set_deadline(member, from_ms(stored_.rules.heartbeat_ms) + limits::redial_grace);
}

std::vector<coordination::member_report> group::report() const {
  std::vector<coordination::member_report> all(member_list_.size());
  for (rank member = 0; member < member_list_.size(); ++member)
    all[member].id = member_list_.id_of(member);
  for (const auto& [member, each] : members_) {
    all[member].state = each.state;
    all[member].error = each.error;
  }
  return all;
}

coordination::group_summary group::summary() const {
  coordination::group_summary sum{name_, static_cast<int>(member_list_.size())};
  for (const auto& [member, each] : members_) {
    sum.connected += each.state == member_state::connected ? 1 : 0;
    sum.failed += each.state == member_state::failed ? 1 : 0;
  }
  auto waiting = keys_.waiting() + device_waits_.size();
  for (const auto& [name, barrier] : open_)
    waiting += barrier.own_deadlines.size();
  sum.waiting = static_cast<int>(waiting);
  return sum;
}

bool group::all_have_left() const {
  return gone_.size() == member_list_.size() &&
         std::ranges::all_of(members_, [](const auto& each) { return each.second.left; });
}

std::pair<rank, status> group::identify(const caller& from) const {
  if (const auto member = member_list_.rank_of(from.member))
    return {*member, {}};
  return {0,
          {code::invalid_argument,
           fmt::format("{} is not a member of group {}, which has {}", to_string(from.member),
                       quoted_text(name_), member_list_.describe())}};
}

instant group::next_deadline() const {
  return std::min(
      {earliest(member_deadlines_), earliest(barrier_deadlines_), earliest(device_deadlines_)});
}

void group::tick() {
  expire_members();
  expire_barriers();
}

bool group::sweep() {
  ++sweeps_;
  while (!finished_order_.empty() &&
         finished_.at(finished_order_.begin()->second).sweep + retained_sweeps < sweeps_)
    forget_oldest_barrier();
  if (const auto now = summary(); now.connected + now.waiting > 0)
    touch();
  return !stored_.rules.keep && ++idle_sweeps_ > retained_sweeps;
}

void group::close(const status& why) {
  keys_.close(why);
  end_device_waits(why);
  for (const auto& [name, barrier] : open_)
    for (const auto& [member, calls] : barrier.arrived)
      for (const auto& [each, own_deadline] : calls)
        sessions_.acknowledge(each, why);
  while (!finished_order_.empty())
    forget_oldest_barrier();
  for (const auto& [member, each] : members_) {
    if (each.state == member_state::connected)
      sessions_.raise(each.link, {each.incarnation, why});
    sessions_.erase({row_kind::member, name_, {}, member});
  }
  sessions_.refund(device_bytes_);
  sessions_.erase({row_kind::group, name_});
}

} // namespace troupe::coordinator
