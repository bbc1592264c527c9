#pragma once

#include <functional>
#include <string_view>

#include "history/records.hpp"

namespace troupe::history {

/// The thread of a coroutine's run that has waited, and so overlaps others on the threads that it
/// had.
constexpr std::uint32_t any_thread = UINT32_MAX;

/// Gives `write` a job's history as Chrome trace JSON, in pieces. Each node is a process, and times
/// count from the start of the job.
void write_timeline(const excerpt& kept, const std::function<void(std::string_view)>& write);

} // namespace troupe::history
