#pragma once

#include <functional>

#include "core/thread_pool.hpp"
#include "worker/client.hpp"

namespace troupe::api {

/// Runs the driver's `on_ready` actions, in the order that their refs become ready.
class ready_callbacks final : public worker::ref_listener {
public:
  ready_callbacks() = default;
  ready_callbacks(const ready_callbacks&) = delete;
  ready_callbacks& operator=(const ready_callbacks&) = delete;
  /// Waits for the one that is running, which the job's end has freed from any wait for a ref.
  ~ready_callbacks() { thread_.stop(); }

  void attach(std::shared_ptr<worker::client> driver);
  /// Starts no further action.
  void detach();

  /// Throws `error` unless it is called in the driver. The action must hold the ref.
  static void add(worker::entry& target, std::function<void()> action);

private:
  void settled(worker::client_lock& held, object_id id) override;
  /// The job has been stopped from outside, which each action learns from its ref.
  void closed(worker::client_lock& held) override;
  void run(worker::client_lock& held, std::function<void()> action);

  std::shared_ptr<worker::client> driver_;
  /// Guarded by the client's lock.
  id_map<std::vector<std::function<void()>>> waiting_;
  std::atomic<bool> detached_ = false;
  thread_pool thread_{{.most_threads = 1, .stack_bytes = 8 * limits::mib}};
};

} // namespace troupe::api
