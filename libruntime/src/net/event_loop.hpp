#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <vector>

#include "core/descriptor.hpp"
#include "core/time.hpp"

namespace troupe::net {

/// Runs posted work and the callbacks of descriptors, one at a time. Thread-safe.
///
/// It has a thread of its own, but waking that is most of a round trip. So a thread that is about
/// to wait for the outcome may take a turn as a borrowed thread, during which the loop's own thread
/// sleeps on. "The network's thread" is whichever has the turn.
class event_loop {
public:
  using action = std::function<void()>;

  /// `end_of_turn` runs on each borrowed thread, at the end of its turn. Throws `error`.
  explicit event_loop(action end_of_turn = {});

  /// Whether the calling thread has the turn.
  bool is_inside() const;

  /// What one thread posts runs in that order.
  void post(action work);
  /// As `post`, but the calling thread runs it, and what follows from it, if the turn is free.
  void post_and_serve(action work);
  /// Polls `done`, and meanwhile serves whenever the turn is free.
  void serve_until(const std::function<bool()>& done);

  /// From inside: runs `work` on the loop's own thread, and waits. A process inherits the affinity
  /// and priority of the thread that starts it, and a borrowed thread may have changed its own just
  /// now.
  void run_on_own_thread(action work);

  /// Makes the calling thread the loop's own, until `finish`.
  void run();
  void finish();
  /// Runs what is still posted, once `run` has returned.
  void drain();

private:
  friend class socket_events;
  class visit;

  struct handler {
    int socket = -1;
    /// Whatever keeps the descriptor open.
    std::shared_ptr<void> owner;
    action readable;
    action writable;
    std::uint32_t wanted = 0;
  };

  void want(handler& target, std::uint32_t events);
  /// These two say whether there was anything to do.
  bool poll_descriptors() noexcept;
  bool run_posted() noexcept;
  void take_arrivals();
  void let_own_thread_wake(bool wakes) const;
  void wake() const;

  /// The loop's own thread sleeps on `outer_`, which holds `inner_`, which holds the descriptors.
  descriptor inner_;
  descriptor outer_;
  descriptor wakeup_;
  action end_of_turn_;

  std::atomic<bool> taken_ = false;
  std::atomic<int> own_thread_ = 0;
  // These four belong to whoever has the turn.
  std::vector<action> posted_;
  std::vector<action> running_;
  instant polled_at_{};
  bool finished_ = false;

  std::mutex mutex_;
  std::vector<action> arrivals_;
  std::packaged_task<void()> own_thread_action_;
};

} // namespace troupe::net
