/// The records by which a running job is asked what it waits for, or made to lose a process.
///
/// Nothing is reported ahead of need. An `inquiry` has the tracker send a `survey` to every node,
/// which passes it on to its clients, and their answers go into a `wait_report`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/task.hpp"

namespace troupe::protocol {

/// How many of the things that something waits for are listed.
constexpr std::size_t most_awaits_listed = 8;

/// What it takes to end a wait.
enum class reliance : std::uint8_t {
  all,
  any,
  /// It may end without any of those listed, as by a timeout.
  loose,
};

/// About the thing with that id or name, or with neither about the whole job.
struct inquiry {
  std::uint64_t token = 0;
  object_id id{};
  std::string name{};
};

struct wait_report;

struct inquire_job {
  using answer = wait_report;
  object_id job{};
  inquiry about{};
};

struct survey {
  std::uint64_t token;
};

/// A task or call that has started. With a zero id, a thread of the driver that waits.
struct activity {
  task_id id{};
  bool blocked = false;
  /// Empty if it is blocked on something other than refs.
  std::vector<object_id> awaits{};
  reliance on = reliance::all;
};

struct client_activity {
  std::uint64_t token;
  std::vector<activity> started;
};

/// Work that has resources for which other work is queued.
struct resource_holder {
  object_id id;
  /// Empty for the job that asks.
  std::string other_job;
};

/// A job's ready tasks of one shape on one node.
struct queue_report {
  resources needs;
  task_id first;
  std::uint64_t size;
  /// Continues a sentence about one of them.
  std::string reason;
  /// Of GPUs and custom resources.
  std::vector<resource_holder> holders;
};

struct node_activity {
  std::uint64_t token;
  /// How many `client_activity` records are to follow.
  std::uint64_t clients;
  std::vector<queue_report> queues;
};

/// What one task, actor or object is doing now. With a zero id, the driver.
struct object_status {
  object_id id{};
  std::string subject{};
  /// Continues a sentence about the subject, and may lead into `awaits`.
  std::string state{};
  std::vector<object_id> awaits{};
  reliance on = reliance::all;
  std::vector<object_id> inputs{};
  /// It has its value or its error, or is an actor that has been constructed.
  bool settled = false;
};

struct wait_report {
  std::uint64_t token = 0;
  /// What was asked about, or for a whole job all that is started or first in a queue.
  std::vector<object_id> roots{};
  /// Those, and what they lead to, up to a limit.
  std::vector<object_status> all{};
  /// Some node or worker has not answered in time.
  bool incomplete = false;
};

/// For the worker that has this task or actor, or with a zero id for all of the job's.
struct kill_order {
  std::uint64_t token;
  object_id id;
  /// The job is ending, so they are to exit by themselves, and no other is to start.
  bool dismisses = false;
};

/// Sent once they are dead.
struct workers_killed {
  std::uint64_t token;
  int count;
};

} // namespace troupe::protocol
