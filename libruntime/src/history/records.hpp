/// What is kept of a job's past. These records are stored, so a change to any of them needs the
/// next `format_version`, and a migration.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <troupe/context.hpp>

#include "core/codec.hpp"
#include "protocol/task.hpp"

namespace troupe::history {

constexpr int format_version = 1;

/// Nanoseconds since 1970, by the clock of the host where it happened.
using timestamp = std::int64_t;
timestamp now();

/// Each track has its own bound, so that a flood of one kind pushes out no other.
enum class track : std::uint8_t { spans, marks, events, lines };
constexpr std::size_t track_count = 4;

enum class result : std::uint8_t { returned, failed, interrupted };

/// One run of a task, constructor or call.
struct span {
  static constexpr track kept_in = track::spans;

  task_id id{};
  actor_id actor{};
  function_id function = no_function;
  /// Its place in `summary::nodes`.
  std::uint32_t node = 0;
  /// Zero if no worker has timed it, in which case `start_ns` is when the tracker heard of its end.
  std::uint32_t thread = 0;
  int attempt = 0;
  /// From the start of the job.
  std::int64_t start_ns = 0;
  std::uint64_t length_ns = 0;
  result outcome = result::returned;
  /// Only the first few inputs are kept.
  std::vector<object_id> inputs{};
  /// The name that its options gave it, if any.
  std::string name{};
  /// Unless it returned: why not.
  std::string note{};
};

enum class mark_kind : std::uint8_t { failure, crash, recovery, rebuild, node };

/// Something that the runtime has seen or done.
struct mark {
  static constexpr track kept_in = track::marks;

  timestamp time = 0;
  mark_kind kind = mark_kind::failure;
  /// Zero if it is about no task, actor or object.
  object_id subject{};
  std::string node{};
  std::string text{};
  std::string stack{};
};

/// From `log_event`.
struct user_event {
  static constexpr track kept_in = track::events;

  timestamp time = 0;
  std::string node{};
  std::string key{};
  /// The start of the value, and the size of the whole.
  std::string value{};
  std::uint64_t size = 0;
};

enum class origin : std::uint8_t { log, standard_output, standard_error };

/// A line of a log, or a piece of what a worker has printed.
struct line {
  static constexpr track kept_in = track::lines;

  timestamp time = 0;
  origin source = origin::log;
  level severity = level::info;
  std::string node{};
  std::string text{};
};

/// A run of one track's records.
struct page {
  track kept_in = track::spans;
  /// How many records of that track came before this page.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::string records{};
};

enum class job_state : std::uint8_t {
  running,
  ended,
  /// Its driver has gone without a word, so its last moments may be missing.
  lost,
  /// By an exception that its program did not catch.
  failed,
};

/// Reruns to rebuild an object count again, and retries do not.
struct counts {
  std::uint64_t submitted = 0;
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;

  counts& operator+=(const counts& more) {
    submitted += more.submitted;
    finished += more.finished;
    failed += more.failed;
    return *this;
  }
};

struct job_entry {
  object_id id{};
  std::string program{};
  job_state state = job_state::running;
  timestamp started = 0;
  timestamp ended = 0;
  /// The most that its pages may take. Zero if it keeps no history.
  std::uint64_t budget = 0;
  counts tasks{};
  std::uint64_t crashes = 0;
  std::uint64_t recoveries = 0;
  /// Why it has failed.
  std::string problem{};
};

struct function_tally {
  function_id function = no_function;
  protocol::task_kind kind = protocol::task_kind::function;
  std::string name{};
  counts tasks{};
  std::uint64_t busy_ns = 0;
};

enum class member_state : std::uint8_t { starting, alive, restarting, ended };

/// An actor or a supervisor.
struct member {
  actor_id id{};
  /// Zero for the job's root.
  actor_id supervisor{};
  /// Such as "actor counter".
  std::string subject{};
  /// Only for a supervisor.
  std::optional<strategy> spread{};
  member_state state = member_state::starting;
  std::string node{};
  int restarts = 0;
  std::uint64_t checkpoints = 0;
  timestamp last_checkpoint = 0;
  std::uint64_t checkpoint_bytes = 0;
};

/// What stays whole however many pages are dropped.
struct summary {
  job_entry job{};
  std::vector<std::string> nodes{};
  /// In order of their ids.
  std::vector<function_tally> functions{};
  /// Up to a limit, oldest first.
  std::vector<member> members{};
};

/// For each track, how many of its records a reader has no use for.
using cursor = std::array<std::uint64_t, track_count>;
constexpr std::uint64_t past_all = UINT64_MAX;

/// The cursor that reads all of these tracks, and nothing of the others.
constexpr cursor only(std::initializer_list<track> wanted) {
  cursor from{past_all, past_all, past_all, past_all};
  for (const auto each : wanted)
    from.at(static_cast<std::size_t>(each)) = 0;
  return from;
}

/// A job's summary, and some or all of its pages, in the order of each track.
struct excerpt {
  summary about{};
  std::vector<std::shared_ptr<const page>> pages{};

  /// Calls `visit` with each record of that kind, oldest first. Throws `codec::malformed`.
  template <class Record, class Visit> void each(Visit visit) const {
    for (const auto& one : pages)
      if (one->kept_in == Record::kept_in)
        for (codec::decoder in(one->records); !in.empty();)
          visit(in.next<Record>());
  }

  /// How many records of that track came before the first that is here, or zero if none is.
  std::uint64_t dropped(track which) const;
  void move_past(cursor& from) const;
};

/// A summary may be older than the pages, so these accept a function or a node that it lacks.
const function_tally* tally_of(const summary& about, function_id function);
protocol::task_kind kind_of(const summary& about, const span& run);
std::string name_of(const summary& about, const span& run);
/// Such as "task parse".
std::string subject_of(const summary& about, const span& run);
std::string node_of(const summary& about, const span& run);

const char* word_for(protocol::task_kind kind);
const char* word_for(mark_kind kind);
const char* word_for(job_state state);
const char* word_for(member_state state);

} // namespace troupe::history
