#pragma once

#include "core/thread_pool.hpp"
#include "node/executables.hpp"
#include "node/record_server.hpp"
#include "node/submission_store.hpp"

namespace troupe::node {

/// Keeps a driver running for each submitted job until that has ended, and starts it again on
/// another node if it falls silent. Thread-safe. Each function throws `error`.
class submissions {
public:
  struct surroundings {
    const config::cluster& cluster;
    const net::dialler& dialler;
    storage::table& rows;
    record_server& records;
    executable_cache& programs;
    /// The nodes that are up.
    std::function<std::vector<protocol::node_description>()> members;
  };

  explicit submissions(surroundings around);
  /// Fire the dialler's interrupter first.
  ~submissions();
  /// Call it once `members` can be asked.
  void start();

  void submit(submit_job order);
  void stop(const std::string& name);
  /// Forgets one that has ended. False if there is none.
  bool discard(const std::string& name);
  bool take(const driver_report& report);
  job_output read(const read_output& wanted);

  /// Why that driver may not have its record, or nothing.
  std::string refusal_of(const claim_record& wish);
  /// Adds them to the jobs that have records.
  void describe(std::vector<named_job>& all);

private:
  struct job {
    submission stored;
    /// Beats for which its driver may yet be silent.
    int patience = 0;
  };

  /// Null unless it has yet to end. These need the lock.
  job* find_running(const std::string& name);
  void lose_driver(job& lost, const std::string& why, std::vector<printed> output = {});
  void hand_over(job& moving, std::vector<printed> output);
  void end(job& over, int status, const std::string& problem, std::vector<printed> output = {});
  void forget_oldest();

  /// Gives the orders to send.
  std::vector<std::pair<config::node, run_driver>> beat();
  std::optional<config::node> choose_node(const submission& unplaced) const;
  void keep_beating();

  surroundings around_;
  submission_store store_{around_.rows};
  const int patience_;
  /// Makes submits take turns. It comes before `mutex_`.
  std::mutex submitting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, job> jobs_;
  bool is_stopping_ = false;
  thread_pool threads_;
};

} // namespace troupe::node
