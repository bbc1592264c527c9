#pragma once

#include <functional>
#include <string_view>

#include "history/records.hpp"

namespace troupe::history {

/// Gives `write` a job's history as Chrome trace JSON, in pieces. Each node is a process, and times
/// count from the start of the job.
void write_timeline(const excerpt& kept, const std::function<void(std::string_view)>& write);

} // namespace troupe::history
