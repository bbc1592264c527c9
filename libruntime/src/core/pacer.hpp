#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace troupe {

/// Paces a thread that repeats something, until another stops it. Thread-safe.
class pacer {
public:
  /// Repeats `attempt` on the calling thread, with a pause that grows while it ends quickly, until
  /// it gives false or `stop` is called.
  void keep(const std::function<bool()>& attempt,
            const std::function<void(const std::exception&)>& failed);
  /// False, and at once, after `stop`.
  bool pause(std::chrono::milliseconds length);
  bool is_stopped();
  void stop();

private:
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool is_stopped_ = false;
};

} // namespace troupe
