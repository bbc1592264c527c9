#pragma once

#include "core/thread_pool.hpp"
#include "node/host_supply.hpp"
#include "node/job_calls.hpp"

namespace troupe::node {

/// Runs the drivers of submitted jobs on this node, and reports their output and their ends to
/// whichever node is the head. Thread-safe.
class driver_keeper {
public:
  /// A driver starts in `folder` if this host lacks its own.
  driver_keeper(const config::cluster& cluster, std::string node, std::filesystem::path folder,
                const net::dialler& dialler, host_supply& supply)
      : cluster_(cluster), node_(std::move(node)), folder_(std::move(folder)), dialler_(dialler),
        supply_(supply) {}

  /// Does not wait.
  void start(run_driver order);
  /// Kills them, and waits a moment until the head knows.
  void hand_over();
  /// Kills them. Fire the dialler's interrupter first.
  void stop() { threads_.stop(); }

private:
  void keep(const run_driver& order);
  process_plan plan_for(const run_driver& order) const;

  const config::cluster& cluster_;
  std::string node_;
  std::filesystem::path folder_;
  const net::dialler& dialler_;
  host_supply& supply_;
  std::atomic<bool> is_leaving_ = false;
  std::atomic<int> running_ = 0;
  thread_pool threads_;
};

} // namespace troupe::node
