/// One token that goes round a ring of actors.
#pragma once

#include <optional>
#include <vector>

#include <troupe/troupe.hpp>

namespace ring {

struct member {
  troupe::actor<member> next{};
  long visits = 0;
  /// Only the last member to be visited has one.
  std::optional<troupe::promise<>> done{};

  void link(const troupe::actor<member>& other) { next = other; }

  void pass(long hops_left) {
    ++visits;
    if (hops_left > 1)
      next.tell<&member::pass>(hops_left - 1);
    else
      done.value().set_value();
  }

  troupe::promise<> last_hop() { return done.emplace(); }
  long count() const { return visits; }
};

/// Gives the visits that the members have had in all, which is `hops`.
inline long run(long size, long hops) {
  std::vector<troupe::actor<member>> members(static_cast<std::size_t>(size));
  const auto at = [&](long place) { return members[static_cast<std::size_t>(place % size)]; };
  for (auto& each : members)
    each = troupe::spawn<member>();
  const auto ended = at(hops - 1).call<&member::last_hop>();
  std::vector<troupe::ref<void>> linked(members.size());
  for (long place = 0; auto& each : linked) {
    each = at(place).call<&member::link>(at(place + 1));
    ++place;
  }
  troupe::get(linked);
  at(0).tell<&member::pass>(hops);
  ended.get();
  long visits = 0;
  for (const auto& each : members) {
    visits += each.call<&member::count>().get();
    each.stop(); // They hold each other, so none would end by itself.
  }
  return visits;
}

} // namespace ring
