/// The plain values of <troupe/data.hpp> and <troupe/dispatcher.hpp>.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/coordination_types.hpp>
#include <troupe/errors.hpp>
#include <troupe/object_id.hpp>

namespace troupe::data {

using coordination::code;

/// A call to the dispatcher, or a read, has failed.
class failed : public error {
public:
  failed(data::code why, const std::string& message) : error(message), code_(why) {}

  data::code code() const { return code_; }

private:
  data::code code_;
};

/// How a job's workers divide its dataset.
enum class sharding : std::uint8_t {
  /// Every worker produces all of it.
  off,
  /// Workers take splits as they need them, so each element is produced once.
  dynamic,
  /// In this and the further modes, worker i of the n that are configured has a fixed part, and
  /// readers use only local workers. Here it has the files whose position modulo n is i.
  file,
  /// The elements whose position modulo n is i.
  data,
  /// As `file` if the sources are files, and otherwise as `data`.
  file_or_data,
  /// As the pipeline's own `shard()` step says.
  hint,
};

enum class target_workers : std::uint8_t {
  any,
  /// For a task, the worker of its node. For a driver, those of its host.
  local,
};

/// Such as "file_or_data".
std::string to_string(sharding mode);

enum class job_id : std::uint64_t {};
enum class iteration_id : std::uint64_t {};
enum class client_id : std::uint64_t {};
enum class task_id : std::uint64_t {};

struct dataset_metadata {
  /// For people, such as "range(100).batch(3)".
  std::string description{};
  /// A hash of how an element is laid out.
  std::uint64_t element_layout = 0;
  /// How many splits each of its sources has.
  std::vector<std::uint64_t> splits{};
  /// How often those are gone through. Zero for without end.
  std::uint64_t repetitions = 1;
  bool endless = false;

  bool operator==(const dataset_metadata&) const = default;
};

enum class deployment : std::uint8_t { embedded, cluster };

struct service_config {
  data::deployment deployment = data::deployment::embedded;
  /// The workers that static sharding counts, in order.
  std::vector<std::string> workers{};
  /// No others may register.
  bool only_listed = false;
  std::int64_t worker_timeout_ms = 10'000;
  std::int64_t client_timeout_ms = 120'000;
  /// Negative for ever.
  std::int64_t keep_unused_ms = 300'000;
};

/// A job is one way of reading one dataset.
struct job_options {
  std::string dataset{};
  /// Empty for a job that nobody else can find.
  std::string name{};
  data::sharding sharding = data::sharding::dynamic;
  data::target_workers targets = data::target_workers::any;
  /// If not zero, so many clients read in rounds.
  int consumers = 0;
  /// If not zero, each task keeps that many bytes for all trainers.
  std::uint64_t cache = 0;
  /// Only the workers of this pool get its tasks. A pool's workers all run one executable.
  std::string pool{};
};

struct iteration_request {
  job_id job{};
  std::uint64_t repetition = 0;
  /// Which of a coordinated job's consumers the client is.
  int consumer = 0;
  /// The client is released after this much silence. Zero for the service's own time.
  std::int64_t timeout_ms = 0;
};

struct iteration_client {
  iteration_id iteration{};
  client_id client{};
  /// It has the splits of an earlier run of its task, each from where that run began it.
  bool has_taken_over = false;
};

struct worker_info {
  std::string pool{};
  /// Unique in its pool. That of the node which it serves for.
  std::string name{};
  /// Where it runs. If that is not its name, it stands in for a node that is gone.
  std::string node{};
  /// Equal for processes that can share memory.
  std::string machine{};
  /// How readers reach it.
  std::string host{};
  std::string listener{};
  int threads = 1;
  /// Of two processes with one name, that with the greater counts.
  std::int64_t started = 0;

  bool operator==(const worker_info&) const = default;
};

/// One worker's part of one iteration, as the worker is told of it.
struct task_definition {
  task_id id{};
  job_options job{};
  std::uint64_t repetition = 0;
  /// For static sharding.
  int shard = 0;
  int shards = 1;
};

struct worker_news {
  std::vector<task_definition> new_tasks{};
  std::vector<task_id> tasks_to_delete{};
  /// The clients of its tasks, in order. Any other up to `newest_client` is gone.
  std::vector<client_id> clients{};
  client_id newest_client{};
};

struct split_id {
  std::uint64_t source = 0;
  std::uint64_t repetition = 0;
  std::uint64_t index = 0;

  auto operator<=>(const split_id&) const = default;
};

/// The right to produce one split.
struct lease {
  split_id split{};
  /// Rises with each lease of the iteration, so a split that is issued again has a new one.
  std::uint64_t serial = 0;
  /// So many of its elements have been read, and are to be passed over.
  std::uint64_t position = 0;
};

struct split_request {
  task_id task{};
  std::uint64_t repetition = 0;
  std::uint64_t source = 0;
  /// Who gets the elements, and reports on them. Without one, the worker reports the split's end.
  client_id client{};
  /// Tells apart the requests that one worker makes for one client side by side.
  int lane = 0;
  /// Asks first for a lease that this lane holds already, with a greater serial than this.
  std::optional<std::uint64_t> after{};
};

struct split_reply {
  /// Empty at the end of that repetition's splits, and while the client is overdue with its
  /// reports.
  std::optional<lease> granted{};
  /// The source's present repetition.
  std::uint64_t repetition = 0;
  /// It has had its last. A split may still come back from a worker or client that is lost.
  bool exhausted = false;
};

struct task_update {
  task_id task{};
  bool complete = false;
  /// The serials of leases without a client that it has produced whole.
  std::vector<std::uint64_t> finished_leases{};
};

struct split_progress {
  split_id split{};
  std::uint64_t position = 0;
  bool done = false;
};

struct client_report {
  client_id client{};
  std::vector<split_progress> progress{};
  /// Their leases for this client are to go to other workers.
  std::vector<task_id> unreachable{};
  /// How many it has read in all.
  std::uint64_t elements = 0;
  /// It has had elements since its last report, or has some waiting.
  bool fed = false;
  /// For coordinated reads: the first round that it has not asked any worker for, and the
  /// `hold_at` that it obeys.
  std::uint64_t next_round = 0;
  std::optional<std::uint64_t> held_at{};
  /// It reads no further, so all that `progress` lacks is for others.
  bool has_stopped = false;
  /// It lives on after the task or method that made it.
  bool outlives_task = false;
};

struct task_info {
  task_id id{};
  /// It has only its name and pool while no such worker is registered.
  worker_info worker{};
  std::uint64_t starting_round = 0;
  bool complete = false;
};

/// A client that may have died, in which case what it has read is to be read again.
struct absent_client {
  client_id client{};
  /// Its task, if that is of the asker's own job. Otherwise zero.
  object_id task{};
  /// It has missed several reports.
  bool overdue = false;
};

struct client_news {
  std::vector<task_info> tasks{};
  bool finished = false;
  /// All splits have been issued, and only other clients have any left to read.
  bool drained = false;
  /// The serials of this client's leases, in order. Any other up to `newest_lease` is void.
  std::vector<std::uint64_t> leases{};
  std::uint64_t newest_lease = 0;
  /// A worker is to join at this round, which the client must not begin yet.
  std::optional<std::uint64_t> hold_at{};
  /// That consumer has left, so there can be no further rounds.
  std::optional<int> lost_consumer{};
  /// While there are any, neither `finished` nor `drained` is certain to last.
  std::vector<absent_client> absent{};
  /// All that is left to read is with those of them that are overdue.
  bool only_overdue_left = false;
};

struct pool_status {
  /// Some client is reading.
  bool in_use = false;
  /// The workers that have tasks which no other can take over.
  std::vector<std::string> needed{};
  /// Those that are registered, and on their own nodes.
  std::vector<std::string> present{};
};

struct dataset_summary {
  std::string id{};
  std::uint64_t fingerprint = 0;
  dataset_metadata metadata{};
};

struct iteration_summary {
  job_id job{};
  job_options options{};
  std::uint64_t repetition = 0;
  bool finished = false;
  /// Why it has failed, if so.
  std::string problem{};
  std::uint64_t clients = 0;
  std::uint64_t tasks = 0;
  std::uint64_t elements = 0;
  std::uint64_t splits_done = 0;
  /// Empty unless it has dynamic sharding and an end.
  std::optional<std::uint64_t> splits{};
};

/// At most the last thousand of each.
struct overview {
  std::vector<dataset_summary> datasets{};
  std::vector<iteration_summary> iterations{};
};

} // namespace troupe::data
