// The calls that wait for each other: barriers, a shutdown together, and `wait_for_all`.
#include <algorithm>

#include <fmt/core.h>

#include "coordination/group.hpp"
#include "core/text.hpp"

namespace troupe::coordinator {
namespace {

constexpr const char* wait_for_all_name = "wait_for_all";
/// Longer than a client's pause between dials, and shorter than its wait for a verdict.
constexpr std::chrono::milliseconds time_to_come_again{500};

status check_barrier_id(const std::string& id) { return check_length("a barrier's id", id); }

bool takes_part(const std::vector<rank>& members, rank member) {
  return members.empty() || std::ranges::binary_search(members, member);
}

} // namespace

void group::on(ticket call, rank member, const ask<arrive>& wish) {
  const auto& name = wish.what.at;
  for (const auto& problem : {check_barrier_id(name.id), check_superseded(member, wish.from)})
    if (!problem.ok())
      return sessions_.answer(call, problem);
  if (const auto over = finished_.find(name); over != finished_.end())
    return sessions_.answer(call, over->second.outcome, pack(true));
  const auto spoil = [&](const std::string& cause) {
    const status outcome{code::invalid_argument,
                         fmt::format("{} called {} {}", name_of(member), describe(name), cause),
                         wish.from.member};
    finish(name, outcome);
    sessions_.acknowledge(call, outcome);
  };
  std::set<rank> named;
  for (const auto& id : wish.what.members) {
    const auto each = member_list_.rank_of(id);
    if (!each)
      return spoil("with " + to_string(id) + ", which is not a member");
    named.insert(*each);
  }
  std::vector<rank> members;
  if (named.size() < member_list_.size())
    members.assign(named.begin(), named.end());
  if (!takes_part(members, member))
    return spoil("without taking part in it");
  if (const auto begun = open_.find(name); begun != open_.end() && begun->second.members != members)
    return spoil("with other members than its first caller gave");
  enter(call, member, name, std::move(members), wish.patience_ms, wish.told);
}

void group::enter(ticket call, rank member, const barrier_name& name, std::vector<rank> members,
                  std::uint64_t patience_ms, const std::optional<barrier_time>& told) {
  if (!sessions_.park(call, [this, name, member, call] { withdraw(name, member, call); }))
    return;
  const auto after = [this](std::uint64_t ms) {
    return ms > 0 ? now_ + from_ms(ms) : instant::max();
  };
  const auto [place, first] = open_.try_emplace(name, open_barrier{std::move(members)});
  auto& barrier = place->second;
  barrier_deadlines_.erase({barrier.next_deadline(), name});
  if (first && told)
    barrier.earliest_end = now_ + time_to_come_again;
  if (first || (told && !barrier.resumed)) {
    barrier.resumed = told.has_value();
    barrier.patience = from_ms(told ? told->whole_ms : patience_ms);
    barrier.deadline = after(told ? told->left_ms : patience_ms);
    for (const auto& [other, calls] : barrier.arrived)
      for (const auto& [each, own_deadline] : calls)
        tell_terms(barrier, each, own_deadline);
  }
  const bool is_bound = told && told->binds;
  // Terms that were slow to reach a caller overstate the time left, so its own timeout caps them.
  if (is_bound)
    barrier.deadline = std::min(barrier.deadline, after(patience_ms));
  barrier.deadline = std::max(barrier.deadline, barrier.earliest_end);
  const auto own_deadline = after(is_bound ? 0 : patience_ms);
  barrier.arrived[member][call] = own_deadline;
  barrier.own_deadlines.emplace(own_deadline, member, call);
  barrier_deadlines_.emplace(barrier.next_deadline(), name);
  if (const auto problem = first ? check_present(barrier.members, describe(name)) : status{};
      !problem.ok())
    return finish(name, problem);
  if (barrier.arrived.size() ==
      (barrier.members.empty() ? member_list_.size() : barrier.members.size()))
    return finish(name, {});
  tell_terms(barrier, call, own_deadline);
}

void group::tell_terms(const open_barrier& barrier, ticket call, instant own_deadline) {
  const std::chrono::nanoseconds least{1};
  sessions_.tell_terms(
      call,
      {barrier.deadline == instant::max() ? 0 : to_ms(std::max(least, barrier.deadline - now_)),
       to_ms(barrier.patience), barrier.deadline <= own_deadline});
}

void group::withdraw(const barrier_name& name, rank member, ticket call) {
  auto& barrier = open_.at(name);
  barrier_deadlines_.erase({barrier.next_deadline(), name});
  auto& calls = barrier.arrived.at(member);
  barrier.own_deadlines.erase({calls.extract(call).mapped(), member, call});
  if (calls.empty())
    barrier.arrived.erase(member);
  if (barrier.arrived.empty())
    open_.erase(name);
  else
    barrier_deadlines_.emplace(barrier.next_deadline(), name);
}

void group::on(ticket call, rank member, const ask<cancel_barrier>& wish) {
  const auto& name = wish.what.which;
  for (const auto& problem : {check_barrier_id(name.id), check_superseded(member, wish.from)})
    if (!problem.ok())
      return sessions_.answer(call, problem);
  if (finished_.contains(name))
    return sessions_.answer(call, {code::failed_precondition, describe(name) + " has finished"});
  finish(name,
         {code::cancelled, name_of(member) + " cancelled " + describe(name), wish.from.member});
  sessions_.acknowledge(call);
}

status group::broken_by(rank member, const std::string& what) const {
  const auto& own = members_.at(member);
  return {code::internal,
          fmt::format("{} cannot pass: {}", what,
                      own.state == member_state::failed
                          ? describe(own.error)
                          : name_of(member) + (own.left ? " has shut down" : " was reset")),
          member_list_.id_of(member)};
}

status group::check_present(const std::vector<rank>& members, const std::string& what) const {
  std::optional<rank> left;
  for (const auto member : gone_) {
    // One that has shut down may have done so only because another failed.
    if (takes_part(members, member) && state_of(member) == member_state::failed)
      return broken_by(member, what);
    if (takes_part(members, member) && !left)
      left = member;
  }
  return left ? broken_by(*left, what) : status{};
}

std::vector<rank> group::absent_from(const open_barrier& barrier) const {
  std::vector<rank> absent;
  for (rank member = 0; member < member_list_.size(); ++member)
    if (takes_part(barrier.members, member) && !barrier.arrived.contains(member))
      absent.push_back(member);
  return absent;
}

void group::finish(barrier_name name, const status& outcome) {
  if (const auto ended = open_.extract(name)) {
    barrier_deadlines_.erase({ended.mapped().next_deadline(), name});
    for (const auto& [member, calls] : ended.mapped().arrived)
      for (const auto& [each, own_deadline] : calls)
        sessions_.acknowledge(each, outcome);
    if (name.id.empty())
      return finish_shutdown(ended.mapped(), outcome);
  }
  if (finished_.size() >= limits::finished_barriers)
    forget_oldest_barrier();
  const stored_barrier stored{outcome,
                              finished_order_.empty() ? 0 : finished_order_.rbegin()->first + 1};
  sessions_.store({row_kind::barrier, name_, name.id, name.generation}, pack(stored));
  finished_[name] = {stored, sweeps_};
  finished_order_[stored.order] = std::move(name);
}

void group::finish_shutdown(const open_barrier& barrier, const status& outcome) {
  std::vector<rank> ended;
  ended.reserve(member_list_.size());
  for (const auto& [member, calls] : barrier.arrived) {
    disconnect(member, true);
    ended.push_back(member);
  }
  if (outcome.code == code::deadline_exceeded) {
    for (const auto member : absent_from(barrier)) {
      if (state_of(member) == member_state::connected) {
        mark_failed(member, {code::internal, outcome.message, member_list_.id_of(member)});
        ended.push_back(member);
      }
    }
  }
  for (const auto member : ended)
    break_barriers(member);
}

void group::break_barriers(rank member) {
  std::vector<std::pair<barrier_name, status>> broken;
  for (const auto& [name, barrier] : open_)
    if (takes_part(barrier.members, member))
      broken.emplace_back(name, broken_by(member, describe(name)));
  if (!device_waits_.empty())
    end_device_waits(broken_by(member, wait_for_all_name));
  // The shutdown comes last, as it breaks others in turn.
  for (auto each = broken.rbegin(); each != broken.rend(); ++each)
    finish(each->first, each->second);
}

void group::forget_oldest_barrier() {
  const auto oldest = finished_order_.extract(finished_order_.begin());
  sessions_.erase({row_kind::barrier, name_, oldest.mapped().id, oldest.mapped().generation});
  finished_.erase(oldest.mapped());
}

void group::on(ticket call, rank member, const ask<wait_for_all>& wish) {
  if (auto problem = check_superseded(member, wish.from); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  // Once it has passed, it gives the same list whatever happens.
  const bool has_passed = with_devices_ == member_list_.size();
  if (auto& own = members_[member]; !own.devices) {
    const auto bytes = weight_of(wish.what.devices);
    if (device_bytes_ + bytes > limits::device_bytes)
      return sessions_.answer(call,
                              {code::resource_exhausted,
                               fmt::format("the devices of group {} are over the limit of {}",
                                           quoted_text(name_), format_size(limits::device_bytes))});
    if (auto problem = sessions_.charge(bytes); !problem.ok())
      return sessions_.answer(call, std::move(problem));
    device_bytes_ += bytes;
    ++with_devices_;
    own.devices = wish.what.devices;
    save(member);
  }
  if (!sessions_.park(call, [this, call] { withdraw_device_wait(call); }))
    return;
  const auto patience = wish.patience_ms > 0 ? from_ms(wish.patience_ms) : limits::wait_for_all;
  device_deadlines_.emplace(device_waits_[call] = now_ + patience, call);
  if (const auto problem = has_passed ? status{} : check_present({}, wait_for_all_name);
      !problem.ok())
    return end_device_waits(problem);
  if (with_devices_ < member_list_.size())
    return;
  std::vector<coordination::device> all;
  for (const auto& [owner, each] : members_)
    for (const auto& description : *each.devices)
      all.push_back({member_list_.id_of(owner), description});
  end_device_waits({}, pack(all));
}

void group::end_device_waits(const status& outcome, const bytes_ptr& devices) {
  device_deadlines_.clear();
  for (const auto& [call, deadline] : std::exchange(device_waits_, {})) {
    if (outcome.ok())
      sessions_.answer(call, {}, devices);
    else
      sessions_.acknowledge(call, outcome);
  }
}

void group::withdraw_device_wait(ticket call) {
  device_deadlines_.erase({device_waits_.extract(call).mapped(), call});
}

void group::expire_barriers() {
  while (earliest(barrier_deadlines_) <= now_) {
    const auto name = barrier_deadlines_.begin()->second;
    auto& barrier = open_.at(name);
    auto absent = absent_from(barrier);
    // Equal timeouts end a moment apart, and the first to end are not to blame.
    const auto has_come = [&](rank member) { return barrier.gave_up.contains(member); };
    if (!std::ranges::all_of(absent, has_come))
      std::erase_if(absent, has_come);
    const auto lacking = [&](const std::string& how) {
      return status{code::deadline_exceeded, how + " without " + member_list_.names_of(absent),
                    member_list_.id_of(absent.front())};
    };
    if (barrier.deadline == barrier.next_deadline()) {
      finish(name, lacking(describe(name) + " timed out after " + in_seconds(barrier.patience)));
      continue;
    }
    const auto [at, member, call] = *barrier.own_deadlines.begin();
    sessions_.answer(call,
                     lacking("this call timed out at " + describe(name) + ", which is still"));
    barrier.gave_up.insert(member);
    withdraw(name, member, call);
  }
  std::vector<rank> absent;
  while (earliest(device_deadlines_) <= now_) {
    if (absent.empty())
      for (rank member = 0; member < member_list_.size(); ++member)
        if (const auto found = members_.find(member);
            found == members_.end() || !found->second.devices)
          absent.push_back(member);
    const auto call = device_deadlines_.begin()->second;
    withdraw_device_wait(call);
    sessions_.answer(call, {code::deadline_exceeded,
                            fmt::format("{} timed out without {}", wait_for_all_name,
                                        member_list_.names_of(absent)),
                            member_list_.id_of(absent.front())});
  }
}

} // namespace troupe::coordinator
