#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "worker/context.hpp"

namespace troupe::worker {

/// Shares a process's one working directory. All work in the job's has one turn, whose owner is
/// null. A turn whose threads all wait for other threads is interrupted for the next, as that may
/// be what they wait for.
class directory_turns {
public:
  explicit directory_turns(void (*enter)(const context* owner)) : enter_(enter) {}

  /// Gives up the calling thread's turn, and waits for that one.
  void take(const context* owner);
  void give_up();

private:
  struct turn {
    const context* owner;
    std::vector<int> threads;
  };

  bool is_due(const context* owner) const;
  void await(std::unique_lock<std::mutex>& lock, const context* owner);

  void (*enter_)(const context*);
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The last has the directory, and has interrupted the others.
  std::vector<turn> turns_;
  std::vector<const context*> waiting_;
};

} // namespace troupe::worker
