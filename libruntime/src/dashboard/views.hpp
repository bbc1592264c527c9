/// Jobs as JSON, of a size that does not grow with their number of tasks.
#pragma once

#include <chrono>

#include "core/json.hpp"
#include "history/records.hpp"

namespace troupe::dashboard {

/// As `troupe jobs --json` prints it.
json jobs_json(const std::vector<history::job_entry>& jobs);

/// `kept` must have the spans and marks. The stream of tasks covers the `last` stretch of time, or
/// all of it if `last` is zero.
json job_json(const history::excerpt& kept, std::chrono::milliseconds last);

} // namespace troupe::dashboard
