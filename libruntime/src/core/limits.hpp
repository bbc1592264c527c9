/// The limits that docs/limits.md states.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace troupe::limits {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;
constexpr std::size_t gib = 1024 * mib;

constexpr std::size_t name_bytes = 256;
constexpr std::size_t config_bytes = mib;
constexpr std::size_t event_bytes = 16 * mib;
/// What `once` gives, which the driver keeps.
constexpr std::size_t once_bytes = 16 * mib;
/// One element of a stream or a channel.
constexpr std::size_t stream_element_bytes = 16 * mib;
/// What the driver keeps of a channel, nearly all of it on disk.
constexpr std::size_t channel_bytes = gib;
/// A task waits once its stream's reader is behind by between one and two times either of these.
constexpr std::size_t stream_window = 1024;
constexpr std::size_t stream_window_bytes = 512 * kib;
constexpr std::size_t message_bytes = 64 * mib;
/// Refs inside one value, which travel in one message.
constexpr std::size_t refs_in_value = 2'000'000;
/// An exception's text or a log line is cut here.
constexpr std::size_t text_bytes = 64 * kib;
/// An exception with more is only a `task_failed`.
constexpr std::size_t exception_bytes = mib;
/// A longer line that a task prints may have another's output in it.
constexpr std::size_t printed_line_bytes = 16 * mib;
/// Larger values go through the store.
constexpr std::size_t inline_bytes = 64 * kib;
/// The same for the results of the driver's tasks, in a job that runs alone.
constexpr std::size_t inline_lasting_bytes = 16 * kib;
/// A node passes on an object that it is still receiving in pieces of this size.
constexpr std::size_t transfer_chunk = 256 * kib;
/// How long it waits for the first of those.
constexpr std::chrono::seconds first_chunk_wait{1};
constexpr std::size_t backlog_bytes = 256 * mib;
/// How many unfinished plain tasks the driver may have sent, while they keep the nodes busy.
constexpr std::size_t plain_tasks_sent = 32'768;
/// What a process may send before it makes sure that its tracker is keeping up.
constexpr std::size_t unconfirmed_bytes = 32 * mib;
/// What the tracker keeps of one task's steps, in case it is rerun.
constexpr std::size_t journal_bytes = 4 * gib;
/// A resumable job's record has a larger result of `main`'s only if `main` has read it.
constexpr std::size_t unread_result_bytes = 256;
constexpr std::size_t job_name_bytes = 200;
/// What the head keeps of one submitted job's output, and how many that have ended it keeps.
constexpr std::size_t submitted_output_bytes = 64 * mib;
constexpr std::size_t submissions_kept = 100;
/// The default for what the tracker keeps only to rebuild lost objects.
constexpr std::size_t lineage_bytes = 256 * mib;
/// What a job keeps of its past: by default, at most, and for a host of durable actors.
constexpr std::size_t history_bytes = 16 * mib;
constexpr std::size_t largest_history = gib;
constexpr std::size_t host_history_bytes = 256 * kib;
/// What the head keeps of jobs that have ended.
constexpr std::size_t histories_kept = 100;
constexpr std::size_t histories_bytes = 256 * mib;
/// What a node keeps of its own log: in memory, and in each of two files.
constexpr std::size_t recent_log_bytes = 256 * kib;
constexpr std::size_t log_file_bytes = 16 * mib;
/// What a process keeps of its log while that cannot be written.
constexpr std::size_t unwritten_log_bytes = 64 * mib;
/// What the driver keeps of `log_event`, nearly all of it on disk.
constexpr std::size_t events_bytes = gib;
/// The arguments of one call to a durable actor, its result, or the value of a ref that it keeps.
constexpr std::size_t durable_value_bytes = 64 * mib;
constexpr std::size_t durable_state_bytes = 256 * mib;
constexpr std::size_t entity_key_bytes = kib;
/// What is kept of a durable actor's channel.
constexpr std::size_t durable_channel_elements = 100'000;
/// Each has a process of its own on some node, and each type of entity has one on every node.
constexpr std::size_t detached_actors = 1000;
constexpr std::size_t entity_types = 1000;
/// The idle entities that one node keeps loaded.
constexpr std::size_t idle_entities = 50'000;
constexpr std::uint32_t task_depth = 10'000;
/// A task's priority, either way from zero.
constexpr int priority = 32'767;
constexpr std::size_t blocked_tasks = 20'000;
constexpr int cpus_on_node = 65'536;
constexpr int gpus_on_node = 1024;
/// In one allocation.
constexpr int slots = 100'000;

/// Unless the config has a `node_timeout`.
constexpr std::chrono::seconds node_silence{3};
/// Long, so that a breakpoint in the driver does not end its job.
constexpr std::chrono::seconds driver_silence{60};
/// How long durable actors have to be saved when their head stops.
constexpr std::chrono::seconds saves_at_shutdown{5};
/// How long an upgrade or the move of a shard waits for running work.
constexpr std::chrono::seconds work_before_move{10};
constexpr std::chrono::seconds longest_upgrade{120};
/// How long a verb waits for the head to read through all that it has stored.
constexpr std::chrono::seconds longest_scan{1800};
/// How long a cancelled task, or the method of an actor that is being restarted, may go on.
constexpr std::chrono::seconds grace_after_cancel{1};
/// How long the destructor of an actor that is being restarted may take.
constexpr std::chrono::seconds hurried_destructor{5};
/// How long the destructors of a job's actors may take together, when it ends.
constexpr std::chrono::seconds job_end{10};
/// How long a worker may take to exit, with the program's static destructors.
constexpr std::chrono::seconds worker_exit{5};
/// How long durable actors' results are kept for a job that has vanished.
constexpr std::chrono::hours absent_caller{1};
/// The same, if that job can resume.
constexpr std::chrono::days absent_resumable_caller{30};
/// How long a channel's elements are kept once its durable actor has dropped it.
constexpr std::chrono::hours dropped_channel{1};
/// How long an idle entity stays loaded, and a host that has none keeps running.
constexpr std::chrono::seconds idle_entity{30};
/// How long work waits for a configured node that is down or for a shortage to pass, and calls for
/// the head.
constexpr std::chrono::seconds placement_wait{30};
/// A wait of this length may be a part of a deadlock.
constexpr std::chrono::milliseconds suspect_wait{400};
/// After this long, the log says what holds up a wait.
constexpr std::chrono::seconds slow_wait{10};

} // namespace troupe::limits
