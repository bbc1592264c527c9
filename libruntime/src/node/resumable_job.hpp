#pragma once

#include "core/pacer.hpp"
#include "lineage/cluster/job_context.hpp"
#include "net/network.hpp"
#include "node/cluster_link.hpp"
#include "node/local_record.hpp"
#include "node/remote_record.hpp"
#include "storage/prefixed_table.hpp"

namespace troupe::node {

/// A driver's hold on its job's record. It reads what earlier runs have stored, and makes the
/// tracker's commits on a thread of its own.
class resumable_job {
public:
  struct settings {
    std::string name;
    bool allows_rebuilt = false;
    /// Zero unless it is submitted. The head then removes the record, once the program has ended.
    attempt_id attempt = 0;
    /// The program has chosen the name itself, so the record goes with its runtime.
    bool is_named_in_code = false;
  };

  /// The record is on the cluster, or with none in `state_dir`. Its large objects go into `store`.
  /// Throws `error`, and then leaves the record as it is.
  resumable_job(settings chosen, const std::optional<config::cluster>& cluster,
                const std::filesystem::path& state_dir, store::object_store& store);
  resumable_job(const resumable_job&) = delete;
  resumable_job& operator=(const resumable_job&) = delete;
  ~resumable_job();

  object_id id() const { return header_.job; }
  /// From zero.
  int run() const { return static_cast<int>(header_.runs) - 1; }
  bool has_calls_to_durable_actors() const;
  /// For a job on a cluster.
  driver_claim claim() {
    return {run(), [this] { remote_->confirm_claim(); }, settings_.attempt != 0};
  }
  /// For a job that runs alone.
  storage::table& rows_of_dispatcher() { return dispatcher_rows_.value(); }

  /// Call `stop` before the network stops.
  lineage::resumption start(net::network& net);
  /// Nothing is left to resume. The record goes now, under this driver's claim, or else as the
  /// program exits, as by `troupe discard`.
  void remove_record();
  void stop();

private:
  storage::table& rows() { return remote_ ? *remote_ : local_.value().rows(); }
  void open(store::object_store& store);
  void check_program(const storage::job_header& stored) const;
  void announce() const;
  /// Throws an error that says how to start afresh.
  [[noreturn]] void refuse(const std::string& why) const;
  void keep_claim(net::network& net);

  settings settings_;
  /// Set if the record is to go only as the program exits.
  std::function<void()> late_discard_;
  std::optional<local_record> local_;
  std::unique_ptr<remote_record> remote_;
  std::optional<storage::job_record> record_;
  std::optional<storage::prefixed_table> dispatcher_rows_;
  storage::job_header header_;
  std::shared_ptr<lineage::record_image> image_;
  bool is_removed_ = false;
  pacer until_end_;
  thread_pool threads_;
};

} // namespace troupe::node
