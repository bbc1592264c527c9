/// Jobs as JSON, of a size that does not grow with their number of tasks.
#pragma once

#include <chrono>

#include "core/json.hpp"
#include "history/records.hpp"

namespace troupe::dashboard {

/// As `troupe jobs --json` prints it.
json jobs_json(const std::vector<history::job_entry>& jobs);

/// `kept` has the spans and marks. Its stream of tasks covers the `last` stretch of those, or with
/// zero all.
json job_json(const history::excerpt& kept, std::chrono::milliseconds last);

} // namespace troupe::dashboard
