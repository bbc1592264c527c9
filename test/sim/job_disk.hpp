#pragma once

#include "lineage/cluster/job_context.hpp"
#include "sim/network.hpp"
#include "store/object_store.hpp"
#include "support/fake_disk.hpp"

namespace sim {

/// The record of a job that can resume, as each of its drivers uses it in turn.
class job_disk {
public:
  troupe::object_id job() const { return header_.job; }
  /// Of the latest driver, from zero.
  int run() const { return static_cast<int>(header_.runs) - 1; }

  /// Reads it for a new driver, whose commits wait until the record `is_in_reach`.
  troupe::lineage::resumption open(station& driver, troupe::store::object_store& store,
                                   std::function<bool()> is_in_reach);

private:
  void write(station& driver, const std::shared_ptr<troupe::storage::record_commit>& next);

  test::fake_table rows_;
  troupe::storage::job_record record_{rows_};
  troupe::storage::job_header header_{{troupe::random_id().high, troupe::resumable_mark}};
  std::function<bool()> is_in_reach_;
};

} // namespace sim
