/// The records about durable actors.
///
/// A **group** is a type of entity, or one detached actor. Its actors are divided into **shards**.
/// The **registry**, on the head, gives each shard to one node's **owner**. That takes the shard's
/// requests from any tracker, stores what comes of them, and has them run by a **host**: a tracker
/// in a process of the group's executable. Values cross jobs as bare bytes, as the only handles
/// that they may hold are good in every job.
#pragma once

#include <map>

#include "protocol/records.hpp"
#include "protocol/rows.hpp"

namespace troupe::protocol {

enum class group_id : std::uint64_t {};
using shard_index = std::uint32_t;
/// Numbers one giving of shards to an owner. Zero for none.
enum class grant_id : std::uint64_t {};
/// Numbers one stay of an actor in a host. Zero for none.
enum class stay_id : std::uint64_t {};

/// Nanoseconds since 1970.
using wall_time = std::int64_t;
constexpr wall_time never = INT64_MAX;

/// A constructor or method, and its arguments. For `stop`, it has neither.
struct portable_call {
  task_kind kind = task_kind::call;
  portable_name code{};
  std::vector<std::string> arguments{};
};

/// How a group's actors are made and run.
struct actor_origin {
  /// Their class's mangled name.
  std::string type{};
  portable_call constructor{};
  task_settings settings{};
  bool is_entity = false;
};

struct program_name {
  std::string name{};
  /// The hash of its executable and libraries.
  std::string executable{};
};

/// Who has made a request.
struct ticket {
  task_id id{};
  object_id job{};
  /// For a durable caller: the key of the row for which it was made. It may be sent again for as
  /// long as that row exists.
  std::string backing{};
  /// Of the request, to catch a rerun that differs.
  std::uint64_t digest = 0;
};

struct answered {
  task_id id;
  value_ptr result;
  /// That of the shard, for a call. One that has changed nothing runs again under another grant,
  /// so its answer is void once it has been sent by that.
  grant_id grant{};
};

// Between any tracker and the registry.

/// The first record of a link.
struct open_directory {
  program_name program;
};

/// Sent again whenever `trouble` changes.
struct registry_reached {
  /// Why it cannot store anything, if so.
  std::string trouble{};
};

/// In place of that, for a program that runs alone and cannot open its state.
struct registry_refused {
  std::string reason;
};

struct listed_actor {
  actor_id id;
  std::string type;
};

/// All detached actors that have names.
struct directory {
  std::map<std::string, listed_actor> actors;
};

/// Leads to `answered`.
struct detach {
  task_id id;
  actor_id actor;
  actor_origin origin;
};

/// Leads to a `shard_map`, and another at each change.
struct find_shards {
  group_id group;
  bool is_entity;
  /// Set if the sender's program can run that type of entity, should it be new.
  std::optional<actor_origin> origin;
};

struct shard_map {
  struct seat {
    /// Its place in `nodes`.
    std::uint32_t node = 0;
    grant_id grant{};
  };

  group_id group{};
  std::vector<std::string> nodes{};
  std::vector<seat> shards{};
  /// If there is no such group: the error of each call.
  value_ptr absence{};
};

/// It comes back once all that was sent before is stored.
struct registry_echo {
  std::uint64_t token;
};

// Between any tracker and an owner.

struct request {
  group_id group{};
  /// It is dropped unless the owner has the shard by this.
  grant_id grant{};
  std::string key{};
  ticket asked{};
  task_kind kind = task_kind::call;
  /// An encoded `portable_call`, or for a `builtin` a `channel_read`.
  std::string call{};
  /// Nobody would send it again, so it waits for an actor that has failed.
  bool is_patient = false;
  /// It may have run before.
  bool again = false;
  /// The step, if the actor has deferred this call to itself. It does not run once that has ended.
  task_id own_timer{};
  /// An earlier host of its caller may yet send it too, and to a later owner.
  bool is_taken_over = false;
};

struct channel_read {
  std::uint64_t channel;
  std::uint64_t position;

  /// As a position, it asks for the number of elements.
  static constexpr std::uint64_t size = UINT64_MAX;
};

/// That request will never be sent again, so its receipt can go.
struct confirm {
  group_id group;
  shard_index shard;
  task_id id;
};

/// The job is ending. It comes back once its unfinished calls are stored.
struct hand_over {
  object_id job;
  std::uint64_t token;
};

/// Confirms all of the job's requests.
struct farewell {
  object_id job;
};

struct disowned {
  group_id group;
  shard_index shard;
  grant_id grant;
};

/// Why it cannot store anything, or nothing once it can again.
struct owner_trouble {
  std::string text;
};

// Between the registry and an owner.

/// The first record of a link, and sent again when a drain begins or ends.
struct owner_joined {
  node_description node;
};

/// The owner may write under that epoch for as long as this link lasts.
struct lease {
  epoch writer;
  /// Empty if it is to send its rounds to the registry.
  std::string database;
};

enum class probation : std::uint8_t {
  none,
  /// The program is new to the detached actor, and nothing counts until it has saved that.
  strict,
  /// Likewise, and any logged calls may give other results.
  lenient,
};

/// Leads to `granted`.
struct grant {
  group_id group{};
  grant_id id{};
  std::vector<shard_index> shards{};
  actor_origin origin{};
  program_name program{};
  /// Why they had no owner, such as "when the head restarted".
  std::string because{};
  probation trial = probation::none;
};

struct granted {
  group_id group;
  grant_id id;
};

/// Leads to `released` for each.
struct revoke {
  group_id group;
  std::vector<shard_index> shards;
  /// How long their running work may go on, in milliseconds.
  std::uint64_t patience_ms;
};

/// The owner will write nothing more for it. That may be its own choice.
struct released {
  group_id group{};
  shard_index shard = 0;
  grant_id id{};
  /// How many finished calls of a detached actor no checkpoint covers, and why.
  std::uint64_t logged_calls = 0;
  std::string why_unsaved{};
};

/// From the owner: the new program has saved the actor, or why not. From the registry: that program
/// is now the actor's.
struct probation_ended {
  group_id group;
  std::string problem;
};

/// From the owner: the detached actor has ended. From the registry: its name is free.
struct group_ended {
  group_id group;
  failure cause;
};

/// A detached actor that has ended has nothing left to send or to answer, and needs no program.
struct group_emptied {
  group_id group;
  /// Otherwise it can be erased.
  bool has_receipts;
};

/// What one owner has of a group.
struct group_usage {
  group_id group{};
  std::uint64_t stored = 0;
  std::uint64_t loaded = 0;
  std::uint64_t unfinished_calls = 0;
  /// Since it has had any of its shards.
  std::uint64_t finished_calls = 0;
  /// The rest are for a detached actor, but `problem` may be any host's.
  std::uint64_t state_bytes = 0;
  bool serving = false;
  int pid = 0;
  std::string problem{};

  friend bool operator==(const group_usage&, const group_usage&) = default;
};

/// From an operator, by way of the registry. It goes back with `existed` set.
struct delete_entity {
  std::uint64_t token;
  group_id group;
  std::string key;
  bool existed;
};

/// From a host, and passed on to the registry: the actor's running call or constructor cannot end
/// unless one of those requests does. It is repeated while that lasts.
struct blocked_call {
  struct call {
    task_id request;
    /// Such as "method account::pay".
    std::string name;
  };

  stay_id stay{};
  call running{};
  std::vector<task_id> awaits{};
  /// The owner adds these: the first calls that are queued behind it.
  std::vector<call> queued{};
};

/// From the registry, and passed on to the host: fails a call that has not started.
struct break_deadlock {
  stay_id stay;
  task_id request;
  /// Continues a sentence about the call.
  std::string cycle;
};

// Between an owner and a host.

struct host_ready {
  /// As the owner gave it to this process.
  std::uint64_t run;
};

/// Precedes the first `adopt` of that group.
struct host_group {
  group_id group;
  actor_origin origin;
  /// The owner's, which its actors prefer.
  std::string node;
};

struct finished_call {
  /// An encoded `portable_call`.
  std::string call;
  /// Of its result.
  std::uint64_t digest;
};

/// A request that is to be answered by a promise.
struct later_reply {
  task_id request;
  object_id promise;
};

struct adopt {
  stay_id stay{};
  group_id group{};
  std::string key{};
  /// What the keys of its `parts` lack.
  std::string row_prefix{};
  /// Null to start from the constructor.
  value_ptr checkpoint{};
  /// The calls since, none of which took a step.
  std::vector<finished_call> calls{};
  /// The rows that hosts have stored for it.
  rows parts{};
  std::vector<later_reply> replies{};
  /// The first of its stored calls, which alone may have begun.
  task_id next_call{};
  /// Otherwise the actor starts with its first call.
  bool starts = false;
  bool constructed_before = false;
  /// It counts as serving once it has been saved.
  bool saves_first = false;
};

struct delivered {
  stay_id stay;
  task_id request;
  std::string call;
  bool again;
  task_id own_timer;
};

/// The oldest `progress` that `wants_ack` is stored.
struct progress_stored {
  stay_id stay;
};

/// Follows `sequel::exited`. The calls that came before this and had no result are sent again.
struct revive {
  stay_id stay;
};

/// The actor is to finish the call that it is in, be saved, and stop. Leads to `sequel::paused`.
struct pause_actor {
  stay_id stay;
};

/// The owner takes nothing more of that stay.
struct unload {
  stay_id stay;
};

struct call_result {
  task_id request{};
  /// Null if it is to come from `promise`.
  value_ptr result{};
  object_id promise{};
  /// Zero if there is nothing to replay.
  std::uint64_t digest = 0;
};

struct channel_write {
  std::uint64_t channel;
  /// Empty to close it.
  std::optional<std::string> element;
};

enum class sequel : std::uint8_t {
  none,
  /// Its state has run ahead of what can be stored, so it must start again from that.
  rewind,
  /// It has failed, and its unfinished calls with it.
  failed,
  /// Its state is gone. What it has sent goes on.
  exited,
  paused,
};

/// The owner stores all of it or none.
struct progress {
  stay_id stay{};
  std::vector<call_result> results{};
  /// Covers the calls of earlier records.
  value_ptr checkpoint{};
  /// A call whose steps so far are among the `parts`.
  task_id started{};
  /// Their keys lack the `row_prefix`.
  std::vector<change> parts{};
  std::vector<channel_write> sent{};
  /// Of `later_reply`s.
  std::vector<answered> replies{};
  /// When it must next be in a host. Zero if it has work under way.
  wall_time wake = never;
  /// It has running tasks, which a move would start again.
  bool has_tasks = false;
  bool wants_ack = false;
  /// It has been constructed or restored.
  bool serving = false;
  sequel then = sequel::none;
  /// For `failed` and `exited`.
  failure cause{};
};

} // namespace troupe::protocol
