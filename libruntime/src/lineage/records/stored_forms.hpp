/// The entries of a resumable job's log, which is a stream of its `storage::job_record`. Each
/// replaces any earlier one with its id. They are version 1 of that table's format, and so are the
/// records of the protocol that they hold.
#pragma once

#include "protocol/batch.hpp"
#include "storage/job_record.hpp"

namespace troupe::lineage {

using storage::stream_number;

/// Bytes that are only ever added to. Those from `begin` to `end` are in the stream, and `tail`
/// follows them. Once the record has been read, `tail` has them all.
struct stored_log {
  stream_number stream = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::string tail{};
};

struct stored_journal {
  stored_log entries{};
  stored_log retained{};
  std::uint64_t retained_bytes = 0;
  std::uint64_t last_effect = 0;
  bool once = false;
  bool keeps_results = false;
  bool is_forgotten = false;
};
using stored_journal_ptr = std::shared_ptr<const stored_journal>;

enum class work_stage : std::uint8_t {
  waiting,
  /// A call that has its place in its actor's order.
  admitted,
  /// A node has had it.
  sent,
  deferred,
  /// A repeating call whose last beat is unfinished.
  beating,
};

/// As `task_record` and its extras.
struct stored_work {
  protocol::task_spec spec{};
  std::uint64_t serial = 0;
  work_stage stage = work_stage::waiting;
  std::uint64_t first_step = 0;
  std::uint64_t last_step = 0;
  stored_journal_ptr steps{};
  bool repeated = false;
  bool diverged = false;
  bool disowned = false;
  bool is_orphan = false;
  protocol::value_ptr abort_cause{};
  protocol::value_ptr unrepeatable{};
  std::uint64_t earlier_result = 0;
  std::optional<protocol::wall_time> due{};
  std::uint64_t beats = 0;
};

struct stored_segment {
  protocol::value_ptr checkpoint{};
  object_id stored_as{};
  std::uint64_t first_step = 0;
  stored_log calls{};
  stored_journal_ptr steps{};
  stored_log needs{};
  std::vector<object_id> products{};
  std::uint64_t weight = 0;
  bool unusable = false;
  bool incomplete = false;
};

struct stored_actor {
  protocol::task_spec origin{};
  std::uint64_t number = 0;
  protocol::value_ptr death{};
  protocol::value_ptr drain_cause{};
  protocol::value_ptr pending_death{};
  protocol::value_ptr rollback_cause{};
  bool rollback_fails_call = false;
  std::optional<std::string> save_problem{};
  task_id first_call{};
  std::uint64_t next_step = 0;
  std::uint64_t last_step = 0;
  /// From the oldest that its state or a product needs.
  std::vector<stored_segment> log{};
  bool has_started = false;
  bool constructed = false;
  bool diverged = false;
  bool exiting = false;
  bool unsaveable = false;
};

struct stored_supervisor {
  protocol::task_spec origin{};
  std::uint64_t number = 0;
  protocol::value_ptr end{};
};

struct contained_ref {
  std::uint64_t position = 0;
  object_id id{};
};

struct stored_elements {
  stored_log log{};
  /// Of the log's first element, and of the first that can be read.
  std::uint64_t log_position = 0;
  std::uint64_t first = 0;
  std::vector<contained_ref> contained{};
};

struct stored_stream {
  stored_elements elements{};
  /// Set for a channel.
  object_id key{};
  bool was_read = false;
  task_id maker{};
  std::uint64_t digest = 0;
  protocol::value_ptr end{};
};

struct stored_lineage {
  /// The id of a `stored_recipe`, or of the actor whose product it is.
  task_id recipe{};
  actor_id actor{};
  bool varies = false;
  protocol::value_ptr loss{};
  bool unreplicable = false;
};

/// As `object_record`.
struct stored_object {
  object_id id{};
  protocol::value_ptr contents{};
  /// Has the bytes of a stored value, if the record does.
  stream_number bytes = 0;
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  std::uint64_t digest = 0;
  std::uint64_t step = 0;
  /// The task or actor whose journal takes it over.
  object_id parent{};
  std::uint8_t readers = 0;
  bool unread = false;
  bool once = false;
  bool passed_on = false;
  bool unwrapped = false;
  bool is_read_by_main = false;
  std::shared_ptr<const stored_lineage> lineage{};
  std::shared_ptr<const stored_work> task{};
  std::shared_ptr<const stored_actor> actor{};
  std::shared_ptr<const stored_supervisor> supervisor{};
  std::shared_ptr<const stored_stream> stream{};
};

struct erased_object {
  object_id id{};
};

/// A task that could make a lost object again.
struct stored_recipe {
  stored_work task{};
};

struct stored_board {
  int generation = 0;
  std::optional<protocol::rank_failure> failure{};
  protocol::rank_failure last_failure{};
  std::map<int, object_id> saved{};
  std::map<int, std::uint64_t> digests{};
  std::uint64_t saves = 0;
};

struct stored_gang {
  object_id id{};
  stored_board board{};
};

/// What belongs to no one object.
struct stored_job {
  /// Of `main`.
  std::uint64_t last_step = 0;
  stored_journal steps{};
  std::vector<protocol::start_step> start_steps{};
  std::vector<stored_log> events{};
  std::vector<stored_gang> gangs{};
};

using log_entries = protocol::channel<stored_object, erased_object, stored_recipe, stored_job>;

} // namespace troupe::lineage
