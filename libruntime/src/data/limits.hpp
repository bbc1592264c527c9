/// The limits that docs/data.md states.
#pragma once

#include "core/limits.hpp"

namespace troupe::limits {

/// A pipeline, with its arguments, its vector or its list of files.
constexpr std::size_t definition_bytes = 32 * mib;
constexpr std::size_t all_definitions_bytes = gib;
/// Of each kind: datasets, jobs, iterations, clients and workers.
constexpr std::size_t data_entries = 20'000;
/// The splits of one iteration that are leased at once.
constexpr std::size_t leases = 100'000;
constexpr std::size_t dataset_sources = 1000;
constexpr std::size_t pipeline_steps = 1000;
constexpr std::size_t description_bytes = kib;
constexpr std::size_t element_bytes = gib;
constexpr int consumers = 10'000;
constexpr int prefetch = 1024;
/// The threads of one worker that produce for one reader.
constexpr int lanes = 256;
/// Elements travel in chunks of about this size.
constexpr std::size_t chunk_bytes = 256 * kib;
/// Deaths of a task's worker, with no element read in between.
constexpr int fruitless_deaths = 5;

/// How long a consumer waits for the others to ask for a task's removal.
constexpr std::chrono::seconds removal_wait{10};
/// A worker answers each fetch within this time, if only to say that it has nothing yet.
constexpr std::chrono::milliseconds fetch_wait{500};
constexpr std::chrono::seconds connection_silence{5};
/// A reader that has not reported for so long gets no further splits.
constexpr std::chrono::seconds unreported_reading{5};
/// How many readers of one task may wait for its end. Each keeps a thread, which reports.
constexpr std::size_t unsettled_readers = 16;
/// A reader that has not reported for so long may have died.
constexpr std::chrono::seconds overdue_report{2};
/// Between the heartbeats of a data worker or a reader, unless it has news.
constexpr std::chrono::milliseconds data_heartbeat{500};

} // namespace troupe::limits
