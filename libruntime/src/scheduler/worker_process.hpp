#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "core/program_folder.hpp"
#include "scheduler/records.hpp"
#include "store/backing.hpp"

namespace troupe::scheduler {

/// A worker that has been started, as its node sees it.
class running_worker {
public:
  struct plan {
    program_files program;
    /// Shown by `ps`.
    std::string job_name;
    /// Empty for the node's own.
    std::string directory;
    variable_map variables;
    /// Whether to hide from it the GPUs that it does not hold.
    bool node_has_gpus;
    /// Without what concerns a process.
    protocol::worker_setup setup;
  };

  enum class condition { running, stopped, exited };

  /// Kills it, and waits for that.
  virtual ~running_worker() = default;

  /// Our ends of its link, and of any standard output and error, for the caller to take.
  descriptor link;
  std::array<descriptor, 2> output;

  virtual int pid() const = 0;
  virtual condition check() const = 0;
  virtual void kill() const = 0;
  /// Has it exit in order once its link closes, or kills it if it has yet to take work.
  virtual void dismiss() const = 0;
  /// Once it has exited: reads what it left.
  virtual worker_exit reap() = 0;

protected:
  /// Sets `link`, and gives the worker's end. Throws `error`.
  descriptor make_link();
};

/// Throws `error`.
using worker_starter = std::function<std::unique_ptr<running_worker>(
    const running_worker::plan&, const std::shared_ptr<store::backing>&)>;

/// A worker's process, which leads a process group of its own so that whatever its tasks start
/// is ended with it.
class worker_process final : public running_worker {
public:
  /// Throws `error`.
  worker_process(const plan& how, const store::backing& store);
  ~worker_process() override;

  int pid() const override { return pid_; }
  condition check() const override;
  /// The group's id cannot have been reused, as its leader is not reaped yet.
  void kill() const override;
  void dismiss() const override;
  worker_exit reap() override;

private:
  descriptor blame_;
  int pid_ = 0;
  bool reaped_ = false;
};

} // namespace troupe::scheduler
