#pragma once

#include "lineage/records/stream_table.hpp"
#include "store/object_store.hpp"

namespace troupe::lineage {

/// A resumable job's record, as it has been read. A new job's is empty.
struct record_image {
  storage::record_summary summary{};
  stored_job job{};
  id_map<stored_object> objects{};
  id_map<stored_work> recipes{};
  /// Of the large objects that are now in the driver's store.
  id_map<protocol::copy_serial> copies{};
  stream_table streams{};
  /// Erases the pieces that nothing needs.
  std::vector<storage::change> stale{};
};

/// Writes nothing. Throws `error`, or `codec::malformed` for a record that is not whole.
record_image read_image(storage::job_record& record, const storage::record_summary& summary,
                        store::object_store& store);

} // namespace troupe::lineage
