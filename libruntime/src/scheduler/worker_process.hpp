#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "scheduler/records.hpp"
#include "store/backing.hpp"

namespace troupe::scheduler {

/// A worker's process, which leads a process group of its own so that whatever its tasks start
/// can be ended with it.
class worker_process {
public:
  struct plan {
    std::filesystem::path executable;
    /// Shown by `ps`.
    std::string job_name;
    std::string node_name;
    std::vector<int> gpus;
    /// Whether to hide from it the GPUs that it does not hold.
    bool node_has_gpus;
    std::string dispatcher;
  };

  enum class condition { running, stopped, exited };

  /// Throws `error`.
  worker_process(const plan& how, const store::backing& store);
  worker_process(const worker_process&) = delete;
  worker_process& operator=(const worker_process&) = delete;
  /// Kills and waits for the process, unless it has been reaped.
  ~worker_process();

  /// Our ends of its link, and of its standard output and error, for the caller to take.
  descriptor link;
  std::array<descriptor, 2> output;

  int pid() const { return pid_; }
  condition check() const;
  /// Kills the whole group. Its id cannot have been reused, as the leader is not reaped yet.
  void kill() const;
  /// Once it has exited: ends its group, and reads what it left.
  worker_exit reap();

private:
  descriptor blame_;
  int pid_ = 0;
  bool reaped_ = false;
};

} // namespace troupe::scheduler
