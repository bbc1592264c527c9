#pragma once

#include <map>
#include <vector>

#include "worker/client.hpp"

namespace troupe::worker {

/// Gives out some refs as they become ready. Its work in all grows only with their number. One
/// thread uses it at a time.
class arrivals {
public:
  /// There is at least one, and all are of one client. They must outlive this.
  explicit arrivals(const std::vector<entry*>& targets);
  ~arrivals();

  /// Adds a ref, whose place is the next index.
  void add(entry* target);
  /// Waits for refs that it has not given yet, and gives their places. One must be left to give.
  std::vector<std::uint64_t> next();

  // For the client, with its lock held.
  /// Gives the thread to tell, or null.
  waiter* note(entry& ready) {
    fresh_.push_back(&ready);
    return sleeper;
  }
  const std::vector<entry*>& targets() const { return targets_; }
  waiter* sleeper = nullptr;

private:
  std::vector<std::uint64_t> take_fresh();

  client& owner_;
  std::vector<entry*> targets_;
  /// A ref may have several places. They are erased once it is found to be ready.
  std::multimap<entry*, std::uint64_t> places_;
  std::vector<bool> given_;
  std::size_t lacking_ = 0;
  std::size_t first_lacking_ = 0;
  std::vector<entry*> fresh_;
  waiter listener_;
};

} // namespace troupe::worker
