/// What a client can ask its job's tracker. Each question names the type of its answer.
#pragma once

#include "core/codec.hpp"
#include "protocol/inquiry.hpp"
#include "protocol/records.hpp"
#include "protocol/slots.hpp"

namespace troupe::protocol {

/// The tracker replies with an `answer` that has the same token and client.
template <class About> struct question {
  About about{};
  std::uint64_t token = 0;
  /// Filled in by the scheduler.
  link_id client{};
};

struct found_actor {
  actor_id id{};
  function_id constructor = no_function;
  /// For a detached actor, in place of that: its class's mangled name.
  std::string type{};
  /// Set if the head could not be asked.
  value_ptr problem{};
};

struct earlier_storage_error {
  /// Null if there was none.
  value_ptr cause{};
  /// An earlier run got past this point, and took further steps.
  bool went_on = false;
};

struct kill_result {
  int count = 0;
  /// It has no process yet, but may get one.
  bool too_early = false;
};

/// What earlier runs of a stream's maker have left of it.
struct stream_so_far {
  /// Otherwise nobody will read any more.
  bool is_wanted = false;
  std::uint64_t elements = 0;
  std::uint64_t digest = 0;
};

namespace q {

/// A question whose answer is recorded as a step has a `signature`, by which a rerun's question is
/// compared with it. The head stores digests of these, so their bytes are part of its format.
inline std::string signature_of(std::uint8_t kind, object_id id, const std::string& text = {},
                                std::uint64_t skip = 0) {
  std::string bytes;
  codec::append(bytes, std::uint64_t{}, kind, id, text, skip, std::uint64_t{}, link_id{});
  return bytes;
}

struct find_actor {
  using answer = found_actor;
  std::string name{};
  /// Detached actors do not count.
  bool own_only = false;
  std::string signature() const { return signature_of(own_only ? 11 : 0, {}, name); }
};

/// Those that run the job's work.
struct nodes {
  using answer = std::vector<node_description>;
  static std::string signature() { return signature_of(1, {}); }
};

/// The next page of those that follow the first `skip`.
struct events {
  using answer = std::vector<event_logged>;
  std::string key{};
  std::uint64_t skip = 0;
  std::string signature() const { return signature_of(2, {}, key, skip); }
};

/// Answered by whether it is lost, and now being rebuilt.
struct reconstruct {
  using answer = bool;
  object_id id{};
  std::string signature() const { return signature_of(6, id); }
};

struct lost_slots {
  using answer = std::vector<int>;
  object_id id{};
  std::string signature() const { return signature_of(13, id); }
};

/// A gang goes by the id of its first allocation.
struct gang_board {
  using answer = gang_news;
  object_id gang{};
  gang_note note{};
  std::string signature() const { return signature_of(15, gang, codec::encode(note)); }
};

struct channel_size {
  using answer = std::uint64_t;
  object_id id{};
  std::string signature() const { return signature_of(16, id); }
};

/// That task or call begins a run that makes the stream's elements.
struct feed_stream {
  using answer = stream_so_far;
  object_id stream{};
  task_id maker{};
};

/// Of the unfinished tasks and calls that have told theirs.
struct task_progress {
  using answer = std::vector<protocol::task_progress>;
};

/// The encoded answer that an earlier run observed at that step, or nothing.
struct earlier_answer {
  using answer = std::string;
  provenance at{};
};

/// Whether an earlier run failed to store or read an object at that step.
struct storage_error {
  using answer = earlier_storage_error;
  provenance at{};
};

/// Claims a step for `once`. Answered by null, once the claim would outlast the asker, or else by
/// what to give in place of running it.
struct begin_once {
  using answer = value_ptr;
  provenance at{};
  object_id id{};
  /// The error for a rerun that finds no outcome.
  value_ptr unknown{};
};

/// Answered once the outcome would outlast the asker.
struct end_once {
  using answer = bool;
  provenance at{};
  object_id id{};
  value_ptr outcome{};
};

/// Answered once all that was sent before would outlast the asker, and in a resumable job the
/// driver too.
struct commit {
  using answer = bool;
  /// If set, that task or actor is about to use something outside the job, after this many steps.
  object_id leaver{};
  std::uint64_t steps = 0;
  /// If set, that durable actor's steps so far are to be stored, and then sent.
  actor_id durable{};
};

/// Answered once the driver has a copy, or by why it cannot get one.
struct replicate {
  using answer = value_ptr;
  object_id id{};
};

/// As `kill_order`.
struct kill_workers {
  using answer = kill_result;
  object_id id{};
};

struct start_steps {
  using answer = std::vector<start_step>;
};

struct cancel {
  using answer = bool;
  task_id id{};
};

/// Whether that task or call is running, or is to run again.
struct is_unfinished {
  using answer = bool;
  task_id id{};
};

struct release_slots {
  using answer = bool;
  object_id id{};
};

/// Whether the job has no work queued that it could get on with.
struct is_stalled {
  using answer = bool;
};

/// Whether the job has a head to keep detached actors.
struct can_detach {
  using answer = bool;
};

/// Answered by why the job cannot use entities, or by nothing.
struct open_entities {
  using answer = std::string;
};

/// Its answer shows that the tracker has all that was sent before.
struct echo {
  using answer = bool;
};

/// The driver of a resumable job asks it first, and the tracker takes up what is stored. Answered
/// by the last step that `main` had taken.
struct open_record {
  using answer = std::uint64_t;
};
/// Answered once the job's actors and workers have ended, by whether nothing is left to resume.
struct close_job {
  using answer = bool;
  /// By an exception.
  bool is_abrupt = false;
  /// Those that a resumable `main` has taken.
  std::uint64_t steps = 0;
};

} // namespace q
} // namespace troupe::protocol
