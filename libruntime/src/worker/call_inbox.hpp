#pragma once

#include <map>

#include "worker/uplink.hpp"
#include "worker/user_actor.hpp"

namespace troupe::worker {

/// The order of one incarnation's calls, from the tracker and from its own worker. Guarded by the
/// client's lock.
class call_inbox {
public:
  actor_mailbox mailbox;
  /// Whether the tracker lets direct calls follow the last one.
  bool is_open = false;

  task_id last() const { return last_; }
  bool has_unposted() const { return !unposted_.empty(); }
  /// Whether any batch has yet to be taken.
  bool has_posted() const { return taken_ < posted_; }

  void add(protocol::run_task&& call) {
    if (unposted_.empty())
      unposted_.reserve(last_size_ + last_size_ / 8);
    if (call.spec.id != task_id{})
      last_ = call.spec.id;
    is_open = call.came != protocol::delivery::closing;
    unposted_.push_back(std::move(call));
  }

  /// Sends what has been added to the mailbox, once the lock is free.
  void post(client_lock& held) {
    last_size_ = unposted_.size();
    held.later(
        [to = mailbox, batch = call_batch{posted_++, std::exchange(unposted_, {})}]() mutable {
          to(std::move(batch));
        });
  }

  /// Whether the batch is to run now. If not, it is kept for `take_early`.
  bool is_next(call_batch& arrived, bool is_free) {
    if (!is_free || arrived.number != taken_) {
      early_.emplace(arrived.number, std::move(arrived.calls));
      return false;
    }
    ++taken_;
    return true;
  }

  /// Gives the next batch if it has arrived ahead of its turn, and otherwise no calls.
  std::vector<protocol::run_task> take_early() {
    auto found = early_.extract(taken_);
    taken_ += found ? 1 : 0;
    return found ? std::move(found.mapped()) : std::vector<protocol::run_task>();
  }

private:
  std::vector<protocol::run_task> unposted_;
  std::size_t last_size_ = 0;
  task_id last_{};
  std::uint64_t posted_ = 0;
  std::uint64_t taken_ = 0;
  std::map<std::uint64_t, std::vector<protocol::run_task>> early_;
};

} // namespace troupe::worker
