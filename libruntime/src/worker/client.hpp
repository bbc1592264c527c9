#pragma once

#include <troupe/detail/bridge.hpp>

#include "worker/spare_blocks.hpp"
#include "worker/step_recorder.hpp"
#include "worker/submit_window.hpp"
#include "worker/thread_origin.hpp"

namespace troupe::worker {

using detail::handle;

/// Hears of refs on which no thread waits. Every call comes with the client's lock held.
class ref_listener {
public:
  /// For one that `client::listen` was given.
  virtual void settled(client_lock& held, object_id id) = 0;
  /// None will settle any more.
  virtual void closed(client_lock&) {}

protected:
  ~ref_listener() = default;
};

/// What a worker adds to its client. Every call comes with the lock held.
class task_host : public ref_listener {
public:
  /// Whether a plain child of that task may queue in this process.
  virtual bool can_queue(const context& parent) const = 0;
  virtual void queue(protocol::task_spec&& spec, std::vector<protocol::value_ptr>&& inputs) = 0;
  /// Comes before each submit of an actor, which may have to wait a moment.
  virtual void pace(client_lock& held, const protocol::task_spec& work) = 0;
  /// Puts an actor's call straight into its callee's mailbox, or hosts the actor that it spawns.
  /// False if that must go by way of the tracker, as what is not `eligible` does.
  virtual bool start_here(client_lock& held, protocol::task_spec& work,
                          const std::vector<entry*>& inputs, bool eligible) = 0;
  /// Runs a queued task or call on the calling thread, in place of waiting for it. False if it
  /// cannot.
  virtual bool run_here(client_lock& held, const entry& awaited) = 0;
  /// `blocked` is null for a thread that user code started.
  virtual void block(client_lock& held, context* blocked) = 0;
  virtual void unblock(client_lock& held, context* blocked) = 0;
  virtual protocol::worker_status status() const = 0;
  virtual void retire(client_lock& held) = 0;
  virtual std::vector<protocol::activity> activities() = 0;
  virtual std::vector<thread_origin> runs_under_way() = 0;

protected:
  ~task_host() = default;
};

/// A value that is ready to send. If it is stored, its block stays pinned while this lives.
struct packed_value {
  protocol::value_ptr contents;
  protocol::block_address block = 0;
  std::shared_ptr<const void> pin;
};

/// Which values go into the store.
enum class storing : std::uint8_t {
  large,
  /// Those too that are of middling size, while it has memory to spare.
  middling,
  all,
};

/// A process's end of its job: the refs that it holds, what it submits, and its waits.
/// The driver has one, and so has each worker. Thread-safe. Its parts are in client_*.cpp.
class client : public std::enable_shared_from_this<client> {
  client_settings settings_;

public:
  explicit client(client_settings chosen) : settings_(std::move(chosen)) {}

  uplink link{settings_};

private:
  ref_table entries_{link};

public:
  held_steps durable_steps{link, entries_};
  resumable_main main{link, entries_, [this](std::string why) { close(std::move(why)); }};
  step_recorder steps{link, durable_steps, main};
  /// The tracker has said that this job can use them.
  std::atomic<bool> has_entities = false;

  /// The calling thread's client, or else the process's. Throws `error` if no runtime exists.
  static std::shared_ptr<client> current();
  static void make_current(std::shared_ptr<client> only);
  /// It must outlive the calling thread.
  void adopt_thread();

  const client_settings& about() const { return settings_; }

  /// `action` is called before each task, actor or call is submitted, on the submitting thread. Set
  /// it before any thread submits.
  void before_submit(std::function<void()> action) { before_submit_ = std::move(action); }

  /// For what is about to submit, and must first see all that such a submit would publish.
  void prepare_to_submit() const {
    if (before_submit_)
      before_submit_();
  }

  // For user code.
  /// Unless the ref `is_wanted`, it may give none.
  handle submit(protocol::task_spec&& spec, detail::request& call, bool is_wanted = true);
  /// With `hashed`, a stored value has its digest even if no rerun needs that.
  handle put(detail::writer& value, bool hashed = false);
  /// `inside` are the refs and actors in it.
  void send_element(protocol::stream_element&& element, const std::vector<handle>& inside);
  handle adopt(object_id id, std::string_view address = {});
  static void release(entry* target) noexcept;
  detail::pinned_bytes open(entry& target, std::optional<duration> timeout);
  void prefetch(const std::vector<entry*>& targets);
  std::vector<bool> wait(const std::vector<entry*>& targets, std::size_t count,
                         std::optional<duration> timeout);
  bool cancel(entry& target);
  void retire_worker();
  /// Call before asking the tracker about a ref, which the submit window may be holding back.
  void make_known(const entry& target) {
    client_lock held(link);
    link.require_open();
    make_known(held, {target.id});
  }
  /// The driver sends more plain tasks at a time to a large cluster.
  void fit_window(const protocol::members& cluster) {
    const client_lock held(link);
    window_.fit(cluster);
  }
  /// By function: how many of the driver's tasks it has yet to send.
  std::vector<std::uint64_t> held_back() {
    const client_lock held(link);
    return window_.held_back();
  }
  /// Throws `cancelled` if the job has ended, or the calling task has been cancelled.
  void check_interrupt() {
    const client_lock held(link);
    throw_if_interrupted();
  }

  /// The tasks and calls for which the calling thread may be working.
  std::vector<thread_origin> employers_of_thread() {
    const client_lock held(link);
    return host_ != nullptr ? possible_employers(host_->runs_under_way())
                            : std::vector<thread_origin>{};
  }

  ref_listener* listener(client_lock&) const { return listener_; }
  void set_listener(client_lock&, ref_listener* only) { listener_ = only; }
  /// Has the listener told once it settles, and in a worker once it is at hand.
  void listen(client_lock& held, entry& target);
  /// It leaves with the next tick, unless a later one has taken its place.
  void note_progress(const protocol::task_progress& said) {
    const client_lock held(link);
    progress_[said.id] = said;
  }

  /// For the driver. Gives what `close_job` does, and throws `cancelled` if the job was stopped.
  bool end_job(bool is_abrupt);
  /// Ends all waits, and refuses further work, with `cancelled` and that text.
  void close(std::string why = "the runtime that this belongs to has ended");

  // For the worker's executor.
  void set_host(task_host& host) { listener_ = host_ = &host; }
  /// Call before each task or method. A method never blocks in `submit`, so an actor that has sent
  /// too much waits here instead, and its own callers then feel that.
  void await_turn(context& running);
  /// `digest` is that of the value, if it may have to be made again.
  packed_value pack(detail::writer& value, std::uint64_t digest, storing which = storing::large);
  std::vector<object_id> ids_of(const std::vector<handle>& handles) const;
  handle put(const packed_value& packed, std::uint64_t digest = 0);
  /// A value that will leave the job. Throws `error`, whose text continues a sentence about the
  /// value, if it holds a handle that cannot, or has over `most` bytes.
  static protocol::value_ptr pack_portable(detail::writer& value, std::size_t most);
  detail::pinned_bytes unpack(object_id id, const protocol::value_ptr& contents);
  /// Ends a turn of an actor. Its held steps are sent if they `count`, and else never happen.
  bool end_steps(client_lock& held, context& actor, bool count);
  void settle(client_lock& held, object_id id, const protocol::value_ptr& contents);
  /// It grows with each record that this process writes, and each ref that it reads.
  std::uint64_t dealings(client_lock& held) const { return link.bytes_written(held) + reads_; }
  ref_table& refs(client_lock&) { return entries_; }
  /// Gives the ref of work that this process submits, with one more count. Until the work has
  /// finished, it is of `payer`'s backlog, or if that is null of the process's.
  entry& expect(client_lock& held, const protocol::task_spec& spec, std::uint64_t weight,
                const std::shared_ptr<backlog>& payer);
  /// Call before sending a record that names these.
  void make_known(client_lock& held, const std::vector<object_id>& ids) {
    window_.make_known(held, ids);
  }

  // For the network's thread.
  void on(client_lock& held, protocol::resolved&& record) {
    settle(held, record.id, record.contents);
  }
  void on(client_lock& held, protocol::orphaned&& record);
  void on(client_lock& held, protocol::answer&& record);
  void on(client_lock& held, protocol::ack&&) { link.acknowledged(held); }
  void on(client_lock& held, protocol::survey&& record);
  /// What a blocked task or thread tells a survey. Call it with the lock held.
  static protocol::activity activity_of(task_id id, const waiter* sleeper);
  /// Asks for a flush if records are still waiting for a batch to leave with.
  void flush_stragglers(client_lock& held);
  protocol::outbox<protocol::from_client> collect(client_lock& held);

private:
  friend class arrivals;
  class blocked_scope;

  /// The entry with one more count, and whether it is new.
  std::pair<entry*, bool> acquire(object_id id);
  /// Stands in for what a muted step would have made.
  handle muted_result(client_lock& held);
  object_id id_of(const handle& target) const;
  protocol::route route_for(const protocol::task_spec& spec,
                            const std::vector<entry*>& inputs) const;
  bool over_budget(const backlog& owed) const {
    return owed.bytes > settings_.backlog_bytes + owed.extra;
  }
  void wait_for_room(client_lock& held, backlog& owed);
  void leave_backlog(client_lock& held, entry& target);

  /// A wait may be for steps that are held.
  void precede_wait(client_lock& held, const std::vector<entry*>& pending);
  void watch(client_lock& held, entry& target);
  /// In a worker: has the node start what makes it ahead of other work.
  void urge(client_lock& held, entry& target);
  void tell_listener(client_lock& held, entry& target);
  /// Calls `next` once this node has a copy of the stored value, or has failed to get one.
  void fetch_then(client_lock& held, const entry& target, std::function<void(client_lock&)> next);
  /// Waits until `count` of `pending` are ready, or something comes to `others`. False at the
  /// deadline.
  bool await(client_lock& held, const std::vector<entry*>& pending, std::size_t count,
             instant deadline, arrivals* others = nullptr);
  /// As `await`. But a ref from elsewhere may have had its value all along, so before it says no
  /// for the first time, it hears from the tracker.
  bool await_or_ask(client_lock& held, const std::vector<entry*>& pending, std::size_t count,
                    instant deadline);
  /// Has a stored value copied to this node. False if it is being rebuilt at the deadline, or comes
  /// to be later, as a mere transfer may take longer.
  bool await_copy(client_lock& held, const entry& target, instant deadline);
  /// Tells the tracker, which looks for cycles, what the calling task or call waits for.
  void report_long_wait(client_lock& held, const waiter& sleeper);
  /// Whether each of `targets` is among the first `count` to be ready, as 0 or 1.
  std::string choose(const std::vector<entry*>& targets, std::size_t count, instant deadline);
  void throw_if_interrupted() const;

  using pinned_block = std::pair<store::block, std::shared_ptr<const void>>;
  /// Throws the grant's failure.
  pinned_block take_block(const protocol::block_grant& grant, std::uint64_t size);
  /// Room that is ready to be written. The first gives only memory that the node can spare.
  std::optional<pinned_block> take_spare(std::uint64_t size, bool waits);
  pinned_block find_room(std::uint64_t size);
  /// Throws `cause`, unless the node has the calling task or actor run elsewhere.
  [[noreturn]] void give_way(std::uint64_t size, protocol::failure cause);

  task_host* host_ = nullptr;
  ref_listener* listener_ = nullptr;
  id_map<protocol::task_progress> progress_;
  std::function<void()> before_submit_;
  submit_window window_{settings_.window, link, entries_};
  backlog backlog_;
  spare_blocks spares_{link};
  /// In a worker only.
  std::atomic<std::uint64_t> reads_ = 0;
};

/// Gives up the calling task's CPU while it lives. Make and destroy it with the lock held.
class client::blocked_scope {
public:
  blocked_scope(client& owner, client_lock& held) : host_(owner.host_), held_(held) {
    if (host_ != nullptr)
      host_->block(held_, current_context);
  }
  blocked_scope(const blocked_scope&) = delete;
  blocked_scope& operator=(const blocked_scope&) = delete;
  ~blocked_scope() {
    if (host_ != nullptr)
      host_->unblock(held_, current_context);
  }

private:
  task_host* host_;
  client_lock& held_;
};

} // namespace troupe::worker
