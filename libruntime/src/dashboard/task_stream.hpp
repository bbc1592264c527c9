#pragma once

#include <chrono>

#include "core/json.hpp"
#include "history/records.hpp"

namespace troupe::dashboard {

/// A job's spans as blocks in rows, with a few rows for each node. Runs that are too short to see
/// are merged with their neighbours. `last` is as for `job_json`.
json task_stream(const history::excerpt& kept, std::chrono::milliseconds last);

} // namespace troupe::dashboard
