#pragma once

#include <deque>
#include <set>

#include "sim/referee.hpp"
#include "sim/services.hpp"

namespace sim {

/// A group whose members, in a few processes, join, exchange devices, and then in each round insert
/// a key, meet at a barrier and read a neighbour's key. In some runs one of them dies, or goes on
/// with its heartbeats alone, and all the others must then fail with its name.
class meeting {
public:
  /// Its processes run on the drivers' hosts.
  meeting(dice choice, cluster& around, int members, const allowance& faults);

  /// What must still happen, or nothing.
  std::string unfinished() const;

private:
  using attendee = service_client<protocol::co::to_service>;
  struct member;
  enum class mishap { none, death, absence, report };

  void play(member& one);
  void play_round(member& one, int round);
  template <class What, class Then> void call(member& one, const What& what, const Then& then);
  void fail(member& one, const protocol::co::status& cause);
  void end(member& one);

  dice choice_;
  const allowance& faults_;
  int size_;
  int rounds_ = choice_.between(1, size_ > 100 ? 2 : 6);
  bool leave_together_ = choice_.percent(50);
  mishap mishap_ = choice_.pick(
      {mishap::none, mishap::none, mishap::none, mishap::death, mishap::absence, mishap::report});
  int culprit_ = choice_.between(0, size_ - 1);
  int fatal_round_ = choice_.between(0, rounds_ - 1);
  /// For each round, how many have called its barrier.
  std::vector<int> arrivals_ = std::vector<int>(static_cast<std::size_t>(rounds_));
  std::set<int> playing_;
  bool any_overdue_ = false;
};

} // namespace sim
