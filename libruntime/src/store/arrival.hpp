#pragma once

#include <condition_variable>
#include <mutex>

#include "core/time.hpp"
#include "store/catalog.hpp"

namespace troupe::store {

/// An object that this node is receiving, whose first bytes it can already pass on. Thread-safe.
class arrival {
public:
  explicit arrival(protocol::located from) : where(std::move(from)) {}

  const protocol::located where;

  void advance(const block_ptr& target, std::uint64_t received) {
    const std::lock_guard lock(mutex_);
    target_ = target;
    received_ = received;
    changed_.notify_all();
  }

  /// No more will come.
  void end() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  /// Waits until some bytes have come. Null if none have in time.
  block_ptr await_start(instant deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return received_ > 0 || has_ended_; });
    return target_;
  }

  /// False if it has ended with fewer.
  bool await_bytes(std::uint64_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return received_ >= count || has_ended_; });
    return received_ >= count;
  }

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  block_ptr target_;
  std::uint64_t received_ = 0;
  bool has_ended_ = false;
};

} // namespace troupe::store
