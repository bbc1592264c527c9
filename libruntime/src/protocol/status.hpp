/// What the `troupe` program and a node tell each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/data_types.hpp>

#include "protocol/records.hpp"

namespace troupe::protocol {

struct actor_status {
  actor_id id{};
  std::string name{};
  /// Zero while it waits for resources.
  int pid = 0;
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
  /// Of its driver. Zero if that is not running.
  int pid = 0;
  /// Why it has failed, if so. Its next call starts it again.
  std::string problem{};
};

struct head_status {
  std::vector<node_description> members{};
  std::vector<detached_status> detached{};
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

struct get_head_status {
  using answer = head_status;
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

/// For the head. It is answered once it is stored.
struct remove_detached {
  using answer = accepted;
  actor_id actor{};
};

struct upgrade_outcome {
  /// Why it is refused, if so.
  std::string problem{};
  /// What the new program changes in the state, a line for each.
  std::string changes{};
  /// How many finished calls run again in the new program.
  std::uint64_t replayed = 0;
};

struct upgrade_detached {
  using answer = upgrade_outcome;
  actor_id actor{};
  open_job program{};
  bool dry_run = false;
  /// If the old program cannot save, finished calls may run again in the new, whatever they give.
  bool replay = false;
};

/// The cluster is about to stop. Answered once its detached actors are saved, or have had their
/// time.
struct save_detached {
  using answer = accepted;
};

struct drain_news {
  /// Empty if the drain is over: cancelled, or else the node is leaving.
  std::optional<drain_report> left{};
  bool leaves = false;
};

} // namespace troupe::protocol
