#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "protocol/task.hpp"
#include "protocol/worker_setup.hpp"

namespace troupe::scheduler {

/// How a worker process ended.
struct worker_exit {
  struct started_task {
    task_id id;
    bool blocked;
  };
  struct hosted_actor {
    actor_id id;
    task_id last_call;
    protocol::blame_page::activity doing;
    bool is_direct = false;
  };

  /// It got as far as taking work.
  bool started = true;
  /// It failed to start, but the next worker may succeed if it is given its libraries.
  bool start_may_mend = false;
  bool excused = false;
  int signal = 0;
  /// Such as "was killed by SIGSEGV".
  std::string how{};
  /// The kernel or its node killed it to free memory.
  bool out_of_memory = false;
  /// What the system lacks, if that may be why it has ended.
  std::string shortage{};
  object_id culprit{};
  std::string stack{};
  std::vector<started_task> tasks{};
  std::vector<hosted_actor> actors{};
  /// The end of its standard error.
  std::string last_output{};

  /// It had no work, and yet did not get through its exit.
  bool cut_short() const { return started && signal != 0 && tasks.empty() && actors.empty(); }
  /// The failure names no task or actor yet.
  protocol::failure as_failure(const std::string& node) const {
    return {.kind = protocol::failure_kind::actor_died,
            .text = how + " on node " + node,
            .node = node,
            .signal = signal,
            .stack = stack};
  }
  bool killed_from_outside() const { return signal == SIGKILL || signal == SIGTERM; }
};

/// Reads what a dead worker has left, which its tasks may have scribbled on. `status` is that of
/// `waitpid`, if known.
worker_exit examine(const protocol::blame_page& page, std::optional<int> status);

} // namespace troupe::scheduler
