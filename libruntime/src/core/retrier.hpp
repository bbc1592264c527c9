#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/forks.hpp"

namespace troupe {

/// A thread that is started in good time, to ask again for those that the system refuses later.
/// Thread-safe.
class retrier {
public:
  /// The process's own, which lasts while anybody has it. Throws `shortage`.
  static std::shared_ptr<retrier> shared();

  /// Runs `attempt` in a moment.
  void later(std::function<void()> attempt);

private:
  void serve(const std::stop_token& stop);

  fork_guard origin_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::vector<std::function<void()>> attempts_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

} // namespace troupe
