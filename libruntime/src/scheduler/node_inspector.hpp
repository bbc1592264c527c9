#pragma once

#include "protocol/status.hpp"
#include "scheduler/local_work.hpp"
#include "scheduler/resource_ledger.hpp"

namespace troupe::scheduler {

/// Says what the node has, and why work waits there. It changes no task and no account.
class node_inspector {
public:
  node_inspector(node_context& node, const resource_ledger& ledger, const local_work& work)
      : node_(node), ledger_(ledger), work_(work) {}

  protocol::node_status status() const;
  void on(job& from, protocol::explain&& record) const;
  void on(job& from, protocol::survey&& record) const;

  /// Passes that on to a job's tracker, which may never answer.
  void inquire(object_id job_id, protocol::inquiry about,
               std::function<void(protocol::wait_report)> answered);
  static void on(job& from, protocol::wait_report&& record);

private:
  protocol::drain_report left_to_drain() const;
  /// Continues a sentence about a ready task.
  std::string why_queued(const job& owner, const shape& kind) const;
  /// Empty unless such work lacks GPUs or custom resources.
  std::vector<protocol::resource_holder> holders_of(const job& asker, const shape& kind) const;

  node_context& node_;
  const resource_ledger& ledger_;
  const local_work& work_;
  std::uint64_t last_inquiry_ = 0;
};

} // namespace troupe::scheduler
