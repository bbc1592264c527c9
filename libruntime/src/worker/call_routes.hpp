#pragma once

#include "protocol/task.hpp"

namespace troupe::worker {

/// Keeps one incarnation's direct calls from overtaking those that its actor has sent by way of
/// the tracker. Once the last of those to a callee has come back to this worker, the tracker has
/// passed on all earlier ones, and has found no rerun of the caller's to have diverged.
class call_routes {
public:
  /// An earlier incarnation may have sent calls to any actor.
  explicit call_routes(bool is_first_incarnation) : is_complete_(is_first_incarnation) {}

  /// `call` is zero if its coming back would prove nothing. Past `most` callees it forgets, which
  /// only costs calls their short cut.
  void note_sent(actor_id callee, task_id call, std::size_t most) {
    if (routes_.size() > most) {
      routes_.clear();
      is_complete_ = false;
    }
    routes_[callee] = {call};
  }

  /// `serial` tells the callee's incarnation from its others.
  void note_arrived(const protocol::task_spec& call, std::uint64_t serial) {
    if (const auto found = routes_.find(call.actor);
        found != routes_.end() && found->second.awaited == call.id)
      found->second.reached = serial;
  }

  /// The tracker may have taken calls back from an earlier incarnation of the callee.
  bool is_clear(actor_id callee, std::uint64_t serial, bool is_first_incarnation) const {
    const auto found = routes_.find(callee);
    return found != routes_.end() ? found->second.reached == serial
                                  : is_complete_ && is_first_incarnation;
  }

private:
  struct route {
    task_id awaited;
    std::uint64_t reached = 0;
  };

  id_map<route> routes_;
  /// It lists every callee that the actor has sent anything.
  bool is_complete_;
};

} // namespace troupe::worker
