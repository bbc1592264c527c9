/// What the `troupe` program and a node tell each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/data_types.hpp>

#include "protocol/durable.hpp"

namespace troupe::protocol {

struct actor_status {
  actor_id id{};
  std::string name{};
  /// Zero while it waits for resources.
  int pid = 0;
  bool is_durable = false;
};

struct job_status {
  object_id id{};
  std::string name{};
  std::uint64_t unfinished_tasks = 0;
  std::uint64_t actor_count = 0;
  /// At most a thousand, named ones first.
  std::vector<actor_status> actors{};
};

struct detached_status {
  actor_id id{};
  std::string name{};
  std::string type{};
  std::string program{};
  std::uint64_t unfinished_calls = 0;
  std::uint64_t state_bytes = 0;
  /// It has been constructed or restored.
  bool serving = false;
  /// Of its host, on the node that is its owner. Zero if that is not running.
  int pid = 0;
  std::string owner{};
  /// Why it has failed, if so. Its next call starts it again.
  std::string problem{};
};

struct entity_type_status {
  group_id group{};
  std::string type{};
  std::string program{};
  /// By the name of each node that has some of its shards.
  std::map<std::string, std::uint64_t> shards{};
  /// The sums over those.
  group_usage usage{};
};

struct durable_status {
  std::vector<detached_status> detached{};
  std::vector<entity_type_status> entities{};
};

struct head_status {
  std::vector<node_description> members{};
  durable_status durable{};
  /// Empty for SQLite. It has no password.
  std::string database{};
  /// Which of its files it cannot write, and why.
  std::string trouble{};
  data::overview data{};
  /// Where its dashboard is bound. Empty if it has none.
  std::string dashboard{};
};

struct node_status {
  std::string name{};
  int pid = 0;
  /// The head counts it as a member.
  bool joined = false;
  resources total{};
  resources free{};
  std::vector<int> workers{};
  std::vector<job_status> jobs{};
  /// Tasks and calls, since the node started.
  std::uint64_t finished = 0;
  std::uint64_t store_capacity = 0;
  std::uint64_t store_objects = 0;
  std::uint64_t store_bytes = 0;
  std::uint64_t spilled_bytes = 0;
  std::string cluster{};
  /// Why it has not joined, if it knows.
  std::string join_problem{};
  bool has_ever_joined = false;
  /// While it drains: what all jobs still have there. A job that has yet to say counts as a task.
  std::optional<drain_report> left{};
  /// Only from the head.
  std::optional<head_status> head{};
  int reserved_slots = 0;
  /// Why it cannot do some job's work just now, if so.
  std::string trouble{};
};

// Calls to a node, and to its actors.

/// The answer to an order that has been carried out.
struct accepted {};

struct get_status {
  using answer = node_status;
};

struct get_members {
  using answer = std::vector<node_description>;
};

struct get_durable_status {
  using answer = durable_status;
};

/// What a node's owner of shards has.
struct owner_status {
  /// Those that would move to other nodes if it drained.
  std::uint64_t movable_shards = 0;
  /// Why it cannot store anything, if so.
  std::string trouble{};
};

struct get_owner_status {
  using answer = owner_status;
};

/// One that starts a drain is followed by a `drain_news` every moment.
struct set_draining {
  using answer = accepted;
  bool on = false;
};

struct quit_node {
  using answer = accepted;
};

struct stop_work {
  using answer = accepted;
  object_id job{};
  /// Zero for the whole job.
  actor_id actor{};
};

// For the head. Each order is answered once it is stored.

/// Removes a detached actor, or a type with all its entities.
struct remove_group {
  using answer = accepted;
  group_id group{};
};

struct remove_entity {
  /// Whether there was one.
  using answer = bool;
  group_id group{};
  std::string key{};
};

struct upgrade_outcome {
  /// Why it is refused, if so.
  std::string problem{};
  /// What the new program changes in the state, a line for each.
  std::string changes{};
  /// How many finished calls run again in the new program.
  std::uint64_t replayed = 0;
};

struct upgrade_group {
  using answer = upgrade_outcome;
  group_id group{};
  program_name program{};
  bool dry_run = false;
  /// If the old program cannot save, finished calls may run again in the new, whatever they give.
  bool replay = false;
  /// Set by the head: the old program is of a release that it cannot run.
  bool is_outdated = false;
};

/// The cluster is about to stop. Answered once its durable actors are saved, or have had their
/// time.
struct save_durable {
  using answer = accepted;
};

struct drain_news {
  /// Empty if the drain is over: cancelled, or else the node is leaving.
  std::optional<drain_report> left{};
  bool leaves = false;
};

} // namespace troupe::protocol
