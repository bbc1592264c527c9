/// What a node keeps about its jobs, their objects and their workers.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include <boost/container/small_vector.hpp>

#include "core/time.hpp"
#include "protocol/batch.hpp"
#include "scheduler/impairment.hpp"
#include "scheduler/kill_schedule.hpp"
#include "scheduler/open_lines.hpp"
#include "scheduler/ready_queue.hpp"
#include "scheduler/worker_exit.hpp"
#include "store/catalog.hpp"

namespace troupe::scheduler {

struct job;

/// What is fixed for the life of a worker's process.
struct worker_traits {
  std::vector<int> gpus{};
  /// For OpenMP and BLAS, which read their number as they are loaded.
  int threads = 1;
  /// It runs one task or actor, and no other.
  bool isolated = false;
};

/// The driver or a worker.
struct client {
  link_id link{};
  job* owner = nullptr;
  protocol::outbox<protocol::to_client> out;
  std::multimap<store::block_address, store::block_ptr> pins;
  /// What its tasks use of the store without pins, and what cancelled ones may still be using.
  id_map<boost::container::small_vector<store::block_ptr, 4>> loans;
  std::vector<store::block_ptr> overdue_loans;
  /// How many objects it holds.
  std::size_t holds = 0;

  // The rest is for workers only.
  int pid = 0;
  /// What each of its running tasks, or its one actor, needs.
  shape lease;
  worker_traits traits;
  open_lines printing;
  protocol::worker_status status;
  bool heard_from = false;
  /// `run_task` records sent, and that count as of the last one that could be recalled.
  std::uint64_t sent = 0;
  std::uint64_t last_spare = 0;
  task_id last_task{};
  std::size_t tasks = 0;
  std::size_t actors = 0;
  /// Those of its tasks that were sent ahead of their inputs, and when the last should end.
  std::size_t early_tasks = 0;
  std::uint64_t planned_end = 0;
  /// The lowest among the tasks of this lease.
  int priority = 0;
  bool recalling = false;
  bool ack_owed = false;
  /// Multiplies the length of its queue, and the time that it may go without being heard from.
  std::uint32_t stride = 1;
  /// Others are waiting for its CPU, or it is stuck: it gets no more until its lease has ended.
  bool expiring = false;
  /// It gets no more at all, and is ended once idle.
  bool retiring = false;
  /// It has been killed or dismissed.
  bool killed = false;
  /// It has been told to exit, and not sent a signal.
  bool dismissed = false;
  /// Its work would fail for good if it died.
  bool irreplaceable = false;
  /// Its death might cut a `once` short.
  bool has_begun_once = false;
  /// It has been killed for a test, or to move its work, which counts against none of that work.
  bool sacrificed = false;
  instant leased_at{};
  instant last_heard{};
  instant last_progress{};
  /// When its lone task times out.
  std::optional<instant> deadline;

  bool hosts_actors() const {
    return lease.use == worker_use::shared_actors || lease.use == worker_use::lone_actor;
  }
  std::uint64_t queued() const { return status.queued + (sent - status.received); }

  /// Whether it has use for a CPU. Calls behind a blocked method cannot start.
  bool active() const {
    return status.running > 0 ||
           (queued() > 0 && !(lease.use == worker_use::lone_actor && status.blocked > 0));
  }

  bool idle() const { return !active() && status.blocked == 0 && tasks == 0 && actors == 0; }

  /// A task that wakes takes its CPU back at once, even if that overcommits the node.
  int cpus_used() const {
    return active() ? lease.needs.cpus * static_cast<int>(std::max(status.running, 1U)) : 0;
  }

  void acknowledge() {
    if (std::exchange(ack_owed, false))
      out.add(protocol::ack{});
  }

  void ask_back(bool everything) {
    if (lease.use != worker_use::shared_tasks)
      return;
    recalling = true;
    out.add(protocol::recall{everything});
  }

  /// Tasks that it could hand back.
  std::uint64_t spare() const {
    if (lease.use != worker_use::shared_tasks || killed)
      return 0;
    const auto count =
        status.spare + (last_spare > status.received ? last_spare - status.received : 0);
    return count > 0 && status.running == 0 ? count - 1 : count;
  }
  /// Tasks that it would hand back if it were asked for all.
  std::uint64_t in_hand() const { return spare() + std::min<std::uint64_t>(early_tasks, queued()); }
  /// Whether a round trip to the node would be much of a task's time.
  bool has_brief_tasks() const { return status.task_ns > 0 && status.task_ns < 500'000; }
};

/// An object that something on this node holds or waits for. The node holds it at the tracker for
/// as long as the entry lives.
struct entry final : pooled<entry> {
  struct holder {
    client* by;
    bool watching;
  };

  protocol::value_ptr contents;
  boost::container::small_vector<holder, 1> holders;
  std::vector<task_id> waiting;
  /// The tracker will send its value.
  bool watched = false;
  /// A blocked task waits for it, though its task may have yet to come back from the tracker.
  bool urged = false;
};

/// A stored object on its way here.
struct fetch {
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
  std::uint32_t failed_tries = 0;
  /// The tracker has asked for it, and must hear of a failure.
  bool replicating = false;
  std::vector<task_id> tasks;
  /// Clients' requests to map it, with their tokens.
  std::vector<std::pair<link_id, std::uint64_t>> readers;
};

struct actor final : pooled<actor> {
  std::string name;
  bool is_durable = false;
  /// Null until its constructor is dispatched.
  client* host = nullptr;
  /// Calls that wait for a host, or for a CPU.
  std::vector<protocol::assign> calls;
  claim starving;
};

/// This node's slots of one allocation. They are pooled.
struct share {
  protocol::hold_share terms;
  instant asked_at;
  bool admitted = false;
  bool ready = false;
  /// Worked out afresh by each `dispatch`.
  resources free{};

  resources amount() const { return terms.each * terms.slots; }
};

/// The GPUs and custom resources of an actor that is restarting, and the share that they are of.
struct reservation {
  resources devices;
  object_id share;
};

/// How a job's tasks are sent ahead of their inputs. A plan's time counts every task alike.
struct graph_plan {
  static constexpr std::uint64_t task_time = 4;
  /// What a result takes to reach another worker.
  static constexpr std::uint64_t crossing_time = 1;
  static constexpr std::uint64_t least_lookahead = 16;

  /// The dependants of tasks that have slots, in the order of those.
  std::deque<task_id> candidates;
  /// The functions whose last task with a slot has posted its result.
  boost::unordered_flat_set<function_id> posters;
  /// The latest planned end of a task that has left its worker.
  std::uint64_t now = 0;
  /// How many early tasks a worker may have. It grows for as long as none comes back.
  std::uint64_t lookahead = least_lookahead;

  /// The page that slots are being cut from.
  std::weak_ptr<const store::block> page;
  char* page_memory = nullptr;
  std::uint64_t page_used = 0;
};

struct job {
  link_id tracker{};
  protocol::open_job about;
  protocol::outbox<protocol::to_tracker> out;

  task_table tasks;
  std::list<ready_queue> queues;
  id_table<std::unique_ptr<entry>> entries;
  id_map<std::unique_ptr<fetch>> fetches;
  id_map<std::unique_ptr<actor>> actors;
  /// Actors that have calls waiting for a CPU.
  std::set<actor_id> actors_awaiting_cpu;
  /// Calls that an earlier incarnation may have started, whose outcome is for the tracker to judge.
  id_set rerun_calls;
  /// New work must not take these.
  std::map<actor_id, reservation> reserved;
  std::map<object_id, share> shares;
  instant last_complaint{};
  /// Objects whose waiting tasks have yet to hear, so that a long chain costs no stack.
  std::vector<object_id> newly_resolved;
  graph_plan plan;

  impairment trouble;
  /// Whether the tracker has been told to avoid this node.
  bool avoided = false;
  int failed_starts = 0;
  bool warned_of_directory = false;
  /// A worker has died with actors in it.
  bool has_lost_actors = false;
  /// Its workers have been dismissed.
  bool ending = false;

  /// When one of its tasks last finished, or the node was last seen not to be crowded.
  instant last_progress{};

  /// For sharing CPUs between jobs.
  int cpus_used = 0;
  std::uint64_t last_served = 0;

  /// What an idle node has room for, while the tracker waits for an answer.
  std::optional<resources> shed_room;
  bool recalled_for_shed = false;
  std::uint64_t assigned = 0;
  std::uint64_t fetching = 0;
  std::optional<protocol::node_load> reported;
  protocol::node_usage usage_reported;
  instant usage_reported_at{};

  /// The tracker's latest report of what a drain has left here.
  protocol::drain_report left;

  /// By token: who waits for the tracker's report, and the workers for whose end the tracker
  /// waits.
  std::map<std::uint64_t, std::function<void(protocol::wait_report)>> inquirers;
  std::map<std::uint64_t, std::vector<link_id>> kills;

  std::unique_ptr<kill_schedule> test_kills;

  std::uint64_t unprinted = 0;
  bool output_paused = false;
  /// The driver's standard streams that have lost their readers.
  std::set<int> closed_streams;

  bool runs_alone() const { return tracker == link_id::self; }

  /// Call after any change of `trouble`, and before any work is handed back for it.
  void report_trouble() {
    if (const bool is_due = !trouble.cause().empty(); std::exchange(avoided, is_due) != is_due)
      out.add(protocol::impaired{trouble.cause()});
  }

  /// Whether that task or actor is to try another node, now that this one has had no room for it.
  bool hands_back(object_id id, std::uint64_t size, std::string cause, instant now) {
    if (runs_alone())
      return false;
    const bool is_first = trouble.lacks_room(id, size, std::move(cause), now);
    report_trouble();
    return is_first;
  }

  /// An actor holds its GPUs and custom resources for life, so they are kept for it while it
  /// restarts.
  void reserve(actor_id id, const shape& kind) {
    if (needs_devices(kind.needs))
      reserved[id] = {{0, kind.needs.gpus, kind.needs.custom}, kind.share};
  }
};

/// The job's share of that allocation, or null unless it has one that is ready.
inline const share* share_of(const job* owner, object_id id) {
  if (owner == nullptr || id == object_id{})
    return nullptr;
  const auto found = owner->shares.find(id);
  return found != owner->shares.end() && found->second.ready ? &found->second : nullptr;
}

} // namespace troupe::scheduler
