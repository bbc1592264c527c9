#pragma once

#include "lineage/job_state.hpp"

namespace troupe::lineage {

/// Gives an empty tracker the records of a resumable job's earlier runs, and recovers them as if
/// every node had been lost. `main` is then a task that is being rerun.
void restore_job(job_state& job, const record_image& image);

} // namespace troupe::lineage
