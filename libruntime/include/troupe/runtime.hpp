#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <troupe/options.hpp>

namespace troupe {

/// Where a job runs. What is left unset comes from the environment variable named beside it.
struct runtime_options {
  /// A cluster's config file (TROUPE_CLUSTER, or else the cluster at TROUPE_HEAD). An empty string
  /// asks for the embedded node.
  std::optional<std::string> cluster{};
  /// The embedded node's CPU slots (TROUPE_CPUS, or else all cores).
  std::optional<int> cpus{};
  /// The embedded node's GPUs (TROUPE_GPUS, or else none).
  std::optional<int> gpus{};
  /// The embedded node's custom resources.
  resource_map resources{};
  /// Bytes of shared memory for large objects (TROUPE_STORE, or else 30% of memory).
  std::optional<std::uint64_t> store{};
  /// Bytes that the driver may keep only to rebuild lost objects (TROUPE_LINEAGE, or else 256 MiB).
  /// Past that, it copies objects to itself instead.
  std::optional<std::uint64_t> lineage{};
  /// Bytes of unfinished work at which the driver's `submit` and `call` block (TROUPE_BACKLOG, or
  /// else 256 MiB).
  std::optional<std::uint64_t> backlog{};
  /// Bytes of the job's past to keep, for the dashboard and the `troupe` program (TROUPE_HISTORY,
  /// or else 16 MiB). Zero keeps none.
  std::optional<std::uint64_t> history{};
  /// A file to keep that in as well (TROUPE_HISTORY_FILE).
  std::optional<std::string> history_file{};
  /// Has the embedded node serve a dashboard: "on", "off" or "host:port" (TROUPE_DASHBOARD, or else
  /// "off").
  std::optional<std::string> dashboard{};
  /// Runs all tasks and actors in this process, for a debugger or a sanitizer, whatever cluster is
  /// named (TROUPE_IN_PROCESS=1). A crash then ends the program.
  std::optional<bool> in_process{};
  /// For tests: kills the job's workers at random moments that this seed chooses
  /// (TROUPE_KILL_SEED). The kills use up no retries, and spare work that is never run again.
  std::optional<int> kill_seed{};
  /// Where a program that runs alone keeps its entities and its record (TROUPE_STATE_DIR, or else
  /// "troupe-state"). It is made at their first use.
  std::optional<std::string> state_dir{};
  /// A name under which the job's work is stored, so that a later run carries on from there
  /// (TROUPE_RESUME). An empty string stores nothing.
  std::optional<std::string> resume{};
  /// Lets another build resume that job, if it has the same remote functions and types
  /// (TROUPE_RESUME_REBUILT=1).
  std::optional<bool> resume_rebuilt{};
};

/// One job. Make it in `main` or below, before any other use of Troupe.
///
/// One runtime exists at a time, and another may follow. While it lives, any thread may submit,
/// call and wait.
class runtime {
public:
  /// Throws `cluster_unreachable`, or `error` for a bad setting or a second runtime.
  runtime();
  explicit runtime(const runtime_options& options);

  /// Logs errors that nobody read, cancels unfinished work, destroys the job's actors, and waits
  /// for its workers to exit. A resumable job that has unfinished work, or that an exception ends,
  /// is left as it is for a later run.
  ~runtime();

  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

private:
  class job;
  std::unique_ptr<job> job_;
};

} // namespace troupe
