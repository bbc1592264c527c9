#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "protocol/status.hpp"
#include "scheduler/records.hpp"

namespace troupe::scheduler {

/// What the scheduler needs done outside itself, besides sending records.
class effects {
public:
  struct process {
    link_id link;
    int pid;
    /// The node has no such directory as the job's, so it has started in the node's own.
    bool lacks_directory = false;
  };

  /// Must lead to `worker_exited` in the end. Throws `error` if the system refuses.
  virtual process start_worker(const protocol::open_job& job, const worker_traits& traits) = 0;
  virtual void kill_worker(link_id worker) = 0;
  /// Has it exit as a process does, so that nothing which it has buffered is lost.
  virtual void dismiss_worker(link_id worker) = 0;
  virtual void pause_output(link_id worker, bool paused) = 0;
  /// Must lead to `pulled`.
  virtual void pull(link_id home, object_id job, const std::string& source, object_id id,
                    std::uint64_t size) = 0;
  virtual void close_link(link_id home) = 0;
  virtual void job_changed(const protocol::open_job& job, bool open) = 0;
  virtual void log(level severity, const std::string& text) = 0;

protected:
  ~effects() = default;
};

/// One node's work: which ready task runs on which worker, for all of the node's jobs. It also
/// stands between each job's clients and its home. Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`. Its parts are in scheduler_*.cpp.
class scheduler {
public:
  scheduler(protocol::node_description self, store::catalog& objects, effects& outside)
      : self_(std::move(self)), objects_(objects), outside_(outside) {}

  // Records from a link that is not, or no longer, part of a job are dropped here.
  template <class Record> void from_client(link_id link, Record&& record) {
    if (auto* sender = lookup(clients_, link); sender != nullptr && sender->owner != nullptr)
      on(*sender, std::forward<Record>(record));
  }

  template <class Record> void from_home(link_id link, Record&& record) {
    if constexpr (std::is_same_v<Record, protocol::open_job>)
      open(link, std::forward<Record>(record));
    else if (auto* sender = lookup(jobs_, link))
      on(*sender, std::forward<Record>(record));
  }

  void home_lost(link_id home);
  /// Only after the last of the worker's records.
  void worker_exited(link_id worker, const worker_exit& report);
  /// False if that stream of the driver has lost its reader.
  bool printed(link_id worker, protocol::output&& text);
  /// `written` is null on failure, which is `hopeless` if no other source would do better.
  void pulled(link_id home, object_id id, store::block_ptr written, const std::string& problem,
              bool hopeless = false);

  void set_time(instant now) { now_ = now; }
  /// While memory is short, a task starts only if no other is running.
  void set_memory_short(bool is_short);
  void tick();
  /// How often `tick` is wanted, or zero for not at all.
  std::chrono::milliseconds tick_period() const;

  /// Dispatches what can run, then calls `send(link, outbox&)` for everyone with news. Homes come
  /// first, so that a task's output reaches its driver before its result.
  template <class Send> void flush(Send&& send) {
    dispatch();
    for (; !stopped_.empty(); stopped_.pop_back()) {
      protocol::outbox<protocol::to_home> last;
      last.add(protocol::job_stopped{});
      send(stopped_.back(), last);
    }
    for (auto& [link, each] : jobs_) {
      report_usage(*each);
      report_load(*each);
      if (!each->out.empty())
        send(link, each->out);
    }
    for (auto& [link, each] : clients_)
      if (!each->out.empty())
        send(link, each->out);
  }

  /// While it drains, the node has each job's home take that job's work and objects away.
  void set_draining(bool on);
  /// For jobs that open later.
  void set_address(std::string address) { self_.address = std::move(address); }
  /// Has a job's home stop an actor, or if that is zero the job. False if there is no such job.
  bool stop(object_id job_id, actor_id actor);

  /// Passes that on to a job's home, which may never answer. False if there is no such job.
  bool inquire(object_id job_id, protocol::inquiry about,
               std::function<void(protocol::account)> answered);

  const protocol::node_description& self() const { return self_; }
  protocol::node_status status() const;

private:
  using job_table = std::map<link_id, std::unique_ptr<job>>;

  // Jobs.
  job_table::iterator find_job(object_id id);
  void open(link_id home, protocol::open_job&& about);
  void on(job& from, protocol::answer&& record);
  void on(job& from, protocol::shed&& record);
  void on(job& from, protocol::output_printed&& record);
  static void on(job& from, protocol::drain_report&& record) { from.left = std::move(record); }
  void on(client& from, protocol::query&& record);
  void on(client& from, protocol::log_line&& record);
  void on(client& from, protocol::event_logged&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::overdue&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::error_read&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::start_steps&& record) { from.owner->out.add(record); }
  void pass_output(job& owner, const protocol::output& text);
  void release_output(client& worker, instant unchanged_since = instant::max());
  void set_output_paused(job& owner, bool paused);
  void report_load(job& owner);
  void answer_shed(job& owner);
  protocol::drain_report left_to_drain() const;

  // Inquiries.
  void on(job& from, protocol::explain&& record);
  void on(job& from, protocol::survey&& record);
  static void on(job& from, protocol::account&& record);
  void on(job& from, protocol::kill_order&& record);
  void on(client& from, protocol::client_activity&& record) { from.owner->out.add(record); }
  /// Continues a sentence about a ready task.
  std::string why_queued(const job& owner, const shape& kind) const;
  /// Empty unless such work lacks GPUs or custom resources.
  std::vector<protocol::resource_holder> holders_of(const job& asker, const shape& kind) const;
  void report_kills(job& owner);

  // Objects.
  void on(client& from, protocol::hold&& record);
  void on(client& from, protocol::release&& record);
  void on(client& from, protocol::watch&& record);
  void on(client& from, protocol::put&& record);
  void on(client& from, protocol::reproduced&& record);
  void on(client& from, protocol::allocate&& record);
  void on(client& from, protocol::map_object&& record);
  void on(client& from, protocol::unpin&& record);
  void on(job& from, protocol::resolved&& record);
  void on(job& from, protocol::drop&& record);
  void on(job& from, protocol::located&& record);
  void on(job& from, protocol::secure_object&& record);
  /// `implied` says that the record which causes this tells the home of the hold.
  static entry& entry_for(job& owner, object_id id, bool implied);
  static entry::holder& add_holder(entry& object, client& by);
  static void want(job& owner, object_id id, entry& object);
  static void forget_if_unused(job& owner, object_id id, const entry& object);
  static void release_all(client& gone);
  /// `knows` is a client that has settled the object for itself.
  static void resolve(job& owner, object_id id, const protocol::value_ptr& contents,
                      const client* knows);
  protocol::copy_serial seal(client& writer, object_id id, const protocol::value_ptr& contents,
                             store::block_address block);
  static void grant(client& to, std::uint64_t token, const store::block_ptr& block,
                    const protocol::value_ptr& failed);
  static fetch& start_fetch(job& owner, object_id id, std::uint64_t size, std::uint64_t digest);
  void end_fetch(job& owner, object_id id, const protocol::value_ptr& loss);

  // Tasks.
  void on(client& from, protocol::submit&& record);
  void on(client& from, protocol::done&& record);
  void on(client& from, protocol::returned&& record);
  void on(client& from, protocol::urge&& record);
  void on(client& from, protocol::observed&& record);
  static void note_step(const client& by, object_id parent);
  void on(job& from, protocol::assign&& record);
  void on(job& from, protocol::abort_task&& record);
  bool stays_here(const job& owner, const protocol::task_spec& spec) const;
  bool is_here(object_id id, const protocol::value_ptr& contents) const;
  task& admit(job& owner, protocol::task_spec&& spec, std::vector<protocol::value_ptr>&& inputs);
  /// Moves a task that no worker has as far on as it can go. It may end.
  void advance(job& owner, task& pending, bool in_front = false);
  void deliver_inputs(job& owner);
  shape shape_of(const task& any) const;
  void fail(job& owner, task& doomed, const protocol::value_ptr& cause);
  protocol::value_ptr failure_here(const task& doomed, protocol::failure_kind kind,
                                   std::string text) const;
  /// Takes a task out of its queue, its fetches or its worker's count.
  void detach(job& owner, task& any);
  void erase(job& owner, task& any);

  // Actors.
  void on(client& from, protocol::actor_ended&& record);
  void on(client& from, protocol::call_aborted&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::checkpointed&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::replayed&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::exiting&& record) { from.owner->out.add(record); }
  void on(client& from, protocol::save_follows&& record) { from.owner->out.add(record); }
  void on(job& from, protocol::retire_actor&& record);
  static void route_call(job& owner, protocol::assign&& call);
  static void send_calls(actor& target);
  static void abort_call(job& owner, const protocol::abort_task& order);
  void end_actor(job& owner, const protocol::actor_ended& news);

  // Reservations.
  static void on(job& from, protocol::unreserve&& record);
  static void reserve(job& owner, actor_id id, const shape& kind);
  bool has_room(const job& owner, const shape& kind) const;
  void report_crowding(job& owner);
  void feed_hungry_actors(bool had_a_turn);

  // Shares of allocations.
  void on(job& from, protocol::hold_share&& record);
  static void on(job& from, protocol::drop_share&& record);
  /// Null unless it is ready.
  static const share* share_of(const job* owner, object_id id);
  /// What is free in that share, or if there is none outside all shares.
  resources& account_of(job* owner, object_id id);
  void open_accounts();
  /// The CPUs that such work could take now.
  int cpus_for(const job& owner, const shape& kind) const;
  /// Whether such work is to get its CPUs from among those that are in no share.
  bool wants_common_cpus(const job& owner, const shape& kind) const;
  static bool has_rival_in_share(const client& worker);
  /// Empty if it is ready, why not if it is refused, and nothing if it must wait.
  std::optional<std::string> verdict_on_share(const share& asked) const;
  /// True if the accounts have changed.
  bool settle_shares();
  void note_usage(const client& worker);
  void report_usage(job& owner);

  // Dispatch.
  void dispatch();
  void take_stock();
  bool start_next(job& owner);
  bool start(job& owner, ready_queue& queue);
  bool reserves_cpus(job& owner);
  void send_task(client& worker, task& chosen);
  void feed(client& worker, std::size_t leases);
  /// Ready work that wants the worker's CPU: the place in the job's own order from which the
  /// worker must leave tasks alone (zero to leave all), or `no_rival`.
  std::uint64_t rival_of(const client& worker) const;
  task* follower_of(const client& worker) const;
  void recall_for_idle_cpus();
  static void ask_back(client& worker, bool everything);
  bool throttled() const { return blocked_ >= blocked_ceiling_; }
  /// Whether tasks go out one by one, and none is sent ahead.
  bool rationed() const { return throttled() || memory_short_; }

  // Workers.
  void on(client& from, protocol::worker_status&& record);
  void on(client& from, protocol::retiring&& record);
  /// Null if none can be had just now. Throws `error` if the system refuses a process.
  client* worker_for(job& owner, const shape& kind);
  client* actor_host_for(job& owner, const shape& kind);
  client* start_worker(job& owner, const shape& kind);
  std::vector<int> claim_gpus(int count);
  void kill(client& worker);
  void dismiss(client& worker);
  void blame_tasks(client& worker, const worker_exit& report);
  void lose_actors(client& worker, const worker_exit& report);
  void note_failed_start(job& owner, const worker_exit& report);
  static void acknowledge(client& worker);
  void tick(client& worker);
  void retire_idle_workers();

  static constexpr std::size_t lowest_ceiling = 256;
  static constexpr std::uint64_t no_rival = UINT64_MAX;

  protocol::node_description self_;
  store::catalog& objects_;
  effects& outside_;
  instant now_{};
  bool memory_short_ = false;
  std::optional<instant> memory_warned_;
  job_table jobs_;
  /// A worker whose job has ended stays, without an owner, until its process has gone.
  std::map<link_id, std::unique_ptr<client>> clients_;
  std::vector<client*> workers_;
  /// Homes that have yet to be told that their jobs are stopped.
  std::vector<link_id> stopped_;

  // Worked out afresh by each `dispatch`.
  /// Outside all shares.
  resources free_;
  /// The shares that are admitted, and whether any of those is not ready.
  resources reserved_;
  int reserved_slots_ = 0;
  bool shares_pending_ = false;
  protocol::node_usage usage_;
  std::size_t blocked_ = 0;
  /// Methods count too.
  bool any_blocked_ = false;
  std::size_t starting_ = 0;

  /// With this many tasks blocked, only those that they wait for may start. It rises whenever that
  /// leaves the node idle.
  std::size_t blocked_ceiling_ = lowest_ceiling;
  std::uint64_t last_sequence_ = 0;
  std::uint64_t finished_ = 0;
  std::uint32_t drains_ = 0;
  std::uint64_t last_inquiry_ = 0;
};

} // namespace troupe::scheduler
