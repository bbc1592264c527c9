#pragma once

#include <mutex>
#include <vector>

#include "worker/client.hpp"

namespace troupe::api {

/// One runtime's calls of `share` and `on_worker_start`, which its first submit publishes. One
/// exists at a time. Thread-safe.
class worker_start {
public:
  struct step {
    function_id function;
    detail::writer arguments;
    std::vector<detail::handle> inputs;
    /// The global that it sets, if any.
    std::string_view global;
    /// Its own bytes, as they were.
    std::string was{global};
  };

  /// With `in_process`, the driver is the one worker, and has the globals already.
  explicit worker_start(bool in_process);
  ~worker_start();

  /// Adds to the present one, or if there is none to all that follow. Throws `error` if it is late.
  static void add(step next);

  /// Does nothing after the first time.
  void publish(worker::client& driver);

private:
  void publish_now(worker::client& driver);

  bool in_process_;
  std::once_flag publishing_;
  bool closed_ = false;
  std::vector<step> steps_;
};

} // namespace troupe::api
