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
  /// Of its home. Zero if that is not running.
  int pid = 0;
  /// Why it has failed, if so. Its next call starts it again.
  std::string problem{};
};

struct head_status {
  std::vector<node_description> members{};
  std::vector<detached_status> detached{};
  /// As in `head_reached`.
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
};

enum class instruction : std::uint8_t {
  /// Answered by a `drain_news` every moment.
  drain,
  cancel_drain,
  quit,
  /// Of `actor` in `job`, or if that is zero of the job.
  stop,
  /// These two are for the head, about a detached `actor`.
  remove,
  upgrade,
};

/// Answered by a string: empty, or why it was not carried out.
struct order {
  instruction what = instruction::quit;
  actor_id actor{};
  /// For `upgrade`, the new program.
  open_job job{};
};

struct drain_news {
  /// Empty if the drain is over: cancelled, or else the node is leaving.
  std::optional<drain_report> left{};
  bool leaves = false;
};

} // namespace troupe::protocol
