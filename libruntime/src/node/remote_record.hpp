#pragma once

#include "node/job_calls.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// The rows of one job's record on a cluster's head, which this driver has claimed. While the head
/// cannot serve, it tries again: for a while, or in a submitted driver until the head replaces
/// that. Once another driver has the record, it throws a `table_error` that is `fenced`.
class remote_record final : public storage::table {
public:
  /// Throws `cluster_unreachable`, or `error` if the claim is refused.
  remote_record(config::cluster cluster, const std::string& name, attempt_id attempt);

  std::vector<protocol::rows> scan(std::span<const storage::range> wanted) override;
  void commit(storage::epoch, const std::vector<storage::change>& changes) override;

  // These are thread-safe.
  /// Shows the head that the driver lives. It tries only once.
  void confirm_claim();
  /// Lets the next driver have it at once, if the head answers.
  void release();
  /// Fails all that is under way or to come.
  void interrupt() const { dialler_.stop()->fire(); }

private:
  void claim();
  std::vector<protocol::rows> try_once(const record_round& round);
  std::vector<protocol::rows> keep_trying(const record_round& round);

  config::cluster cluster_;
  net::dialler dialler_;
  job_line head_{dialler_, cluster_};
  claim_record claim_;
  /// It grows while the head does not answer, which may only be slow.
  std::chrono::seconds patience_ = cluster_.node_timeout;
};

} // namespace troupe::node
