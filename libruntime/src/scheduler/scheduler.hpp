#pragma once

#include "core/route.hpp"
#include "scheduler/graph_planner.hpp"
#include "scheduler/node_inspector.hpp"
#include "scheduler/output_relay.hpp"
#include "scheduler/starvation_guard.hpp"

namespace troupe::scheduler {

/// One node's work: which ready task runs on which worker, for all of the node's jobs. It also
/// stands between each job's clients and its tracker. Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`.
class scheduler {
public:
  scheduler(protocol::node_description self, store::catalog& objects, effects& outside)
      : node_{std::move(self), objects, outside} {}

  // Records from a link that is not, or no longer, part of a job are dropped here.
  template <class Record> void from_client(link_id link, Record&& record) {
    auto* sender = lookup(node_.clients, link);
    if (sender == nullptr || sender->owner == nullptr)
      return;
    // Its batch is a commit.
    if (sender->hosts_actors())
      sender->owner->out.keep_whole();
    route_record(*sender, std::forward<Record>(record), work_, cache_, output_, *this);
  }

  template <class Record> void from_tracker(link_id link, Record&& record) {
    if constexpr (std::is_same_v<Record, protocol::open_job>)
      open(link, std::forward<Record>(record));
    else if (auto* sender = lookup(node_.jobs, link))
      route_record(*sender, std::forward<Record>(record), work_, cache_, ledger_, output_,
                   inspector_, *this);
  }

  void on(job& from, protocol::answer&& record);
  static void on(job& from, protocol::shed&& record);
  static void on(job& from, protocol::drain_report&& record) { from.left = std::move(record); }
  void on(job& from, protocol::kill_order&& record);
  void on(client& from, protocol::worker_status&& record);
  static void on(client& from, protocol::retiring&& record);
  void on(client& from, protocol::question<protocol::no_room>&& asked);
  static void on(client& from, protocol::checkpointed&& record);
  /// Any other record is passed on to the tracker.
  template <class Record> static void on(client& from, Record&& record) {
    if constexpr (requires { record.client; })
      record.client = from.link;
    if constexpr (std::is_same_v<std::decay_t<Record>, protocol::question<protocol::q::begin_once>>)
      from.has_begun_once = true;
    from.owner->out.add(record);
  }

  void tracker_lost(link_id tracker);
  /// Only after the last of the worker's records.
  void worker_exited(link_id worker, const worker_exit& report);
  /// False if that stream of the driver has lost its reader.
  bool printed(link_id worker, protocol::output&& text) {
    return output_.printed(worker, std::move(text));
  }
  /// `written` is null on failure, which is `hopeless` if no other source would do better.
  void pulled(link_id tracker, object_id id, store::block_ptr written, const std::string& problem,
              bool hopeless = false);

  void set_time(instant now) { node_.now = now; }
  void set_memory_short(bool is_short);
  void tick();
  /// How often `tick` is wanted, or zero for not at all.
  std::chrono::milliseconds tick_period() const;

  /// Dispatches what can run, then calls `send(link, outbox&)` for everyone with news. Trackers
  /// come first, so that a task's output reaches its driver before its result.
  template <class Send> void flush(Send&& send) {
    dispatch();
    for (; !stopped_.empty(); stopped_.pop_back()) {
      protocol::outbox<protocol::to_tracker> last;
      last.add(protocol::job_stopped{});
      send(stopped_.back(), last);
    }
    for (auto& [link, each] : node_.jobs) {
      ledger_.report_usage(*each);
      report_load(*each);
      if (!each->out.empty())
        send(link, each->out);
    }
    for (auto& [link, each] : node_.clients)
      if (!each->out.empty())
        send(link, each->out);
  }

  /// While it drains, the node has each job's tracker take that job's work and objects away.
  void update(const std::optional<std::string>& address, std::optional<bool> drains);
  /// Has a job's tracker stop an actor, or if that is zero the job. False if there is no such job.
  bool stop(object_id job_id, actor_id actor);

  const protocol::node_description& self() const { return node_.self; }
  node_inspector& inspector() { return inspector_; }

private:
  // Jobs.
  void open(link_id tracker, protocol::open_job&& about);
  void report_load(job& owner);
  void answer_shed(job& owner);

  // Dispatch.
  void dispatch();
  void count_workers();
  void serve_actors_awaiting_cpu(bool had_a_turn);
  void lease_to(job& owner, client& host);
  bool start_next(job& owner);
  bool start(job& owner, ready_queue& queue);
  /// Starts the work that is starving, or else keeps what it needs from all other work.
  void serve_claims();
  /// Whether the job's queued tasks are to fail, for lack of workers.
  bool gives_up(const job& owner) const;
  void feed(client& worker, std::size_t leases);
  /// Ready work that wants the worker's CPU: the place in the job's own order from which the
  /// worker must leave tasks alone (zero to leave all), or `no_rival`.
  std::uint64_t rival_of(const client& worker) const;
  task* follower_of(const client& worker) const;
  void send_early_tasks(job& owner);
  void recall_for_idle_cpus();
  /// A coroutine cannot be recalled, so its worker gets the CPU.
  void lend_idle_cpu();
  bool throttled() const { return blocked_ >= blocked_ceiling_; }
  /// Whether tasks go out one by one, and none is sent ahead.
  bool rationed() const { return throttled() || node_.memory_short; }

  // Workers.
  /// Null if none can be had just now.
  client* worker_for(job& owner, const shape& kind);
  client* actor_host_for(job& owner, const shape& kind);
  client* start_worker(job& owner, const shape& kind);
  std::vector<int> claim_gpus(int count);
  bool has_starting_worker(const job& owner) const;
  void note_trouble(job& owner, std::string cause, bool may_pass);
  void probe(job& owner);
  void note_failed_start(job& owner, const worker_exit& report);
  void report_kills(job& owner);
  void tick(client& worker);
  void retire_idle_workers();
  void kill_for_test(job& owner);

  static constexpr std::size_t lowest_ceiling = 256;
  static constexpr std::uint64_t no_rival = UINT64_MAX;

  node_context node_;
  resource_ledger ledger_{node_};
  object_cache cache_{node_};
  output_relay output_{node_};
  lender loans_{node_};
  local_work work_{node_, cache_, loans_};
  graph_planner planner_{work_, cache_, loans_};
  starvation_guard guard_{node_, ledger_};
  node_inspector inspector_{node_, ledger_, work_};

  std::optional<instant> memory_warned_;
  /// Trackers that have yet to be told that their jobs are stopped.
  std::vector<link_id> stopped_;

  // Worked out afresh by each `dispatch`.
  std::size_t blocked_ = 0;
  /// Unlike `blocked_`, this counts actors' methods too.
  bool any_blocked_ = false;
  std::size_t starting_ = 0;

  /// With this many tasks blocked, only those that they wait for may start. It rises whenever that
  /// leaves the node idle.
  std::size_t blocked_ceiling_ = lowest_ceiling;
  std::uint32_t drains_ = 0;
};

} // namespace troupe::scheduler
