#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <troupe/detail/bridge.hpp>
#include <troupe/errors.hpp>

#include "core/forks.hpp"
#include "core/id_table.hpp"
#include "observe/printer.hpp"
#include "protocol/batch.hpp"
#include "store/backing.hpp"
#include "worker/context.hpp"
#include "worker/pieces.hpp"
#include "worker/reserve.hpp"

namespace troupe::config {
struct cluster;
}

namespace troupe::worker {
class client;
/// Where one of the driver's plain tasks is. See client_reserve.cpp.
enum class flood_stage : std::uint8_t { none, held_back, sent, only_here };
} // namespace troupe::worker

namespace troupe::detail {

struct entry final : pooled<entry> {
  /// Goes from one to zero, and from zero to one, only under the client's lock.
  std::atomic<std::uint32_t> count = 1;
  /// Once set, `contents` may be read without the lock.
  std::atomic<bool> ready = false;
  bool watching = false;
  bool urged = false;
  /// For messages, if this process submitted it.
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  worker::flood_stage flood = worker::flood_stage::none;
  /// Its share of the backlog. While it has one, the client owns a count.
  std::uint64_t weight = 0;
  /// Whose backlog that is, if an actor's.
  std::shared_ptr<worker::backlog> payer;
  object_id id;
  protocol::value_ptr contents;
  std::shared_ptr<worker::client> owner;
  boost::container::small_vector<worker::waiter*, 1> waiters;
};

} // namespace troupe::detail

namespace troupe::worker {

using detail::entry;
using detail::handle;

/// Holds the client's lock, and puts off system calls until it is released.
class session {
public:
  explicit session(client& owner);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() { unlock(); }

  void lock();
  void unlock();

  void wake(waiter& sleeper) { sleepers_.push_back(sleeper.mark()); }
  void later(std::function<void()> action) { actions_.push_back(std::move(action)); }

private:
  friend class client;
  client& owner_;
  std::unique_lock<std::mutex> lock_;
  bool post_flush_ = false;
  bool flush_here_ = false;
  boost::container::small_vector<void*, 2> sleepers_;
  std::vector<std::function<void()>> actions_;
};

/// What a worker adds to its client. Every call comes with the lock held.
class task_host {
public:
  /// Whether a plain child of that task may queue in this process.
  virtual bool can_keep(const context& parent) const = 0;
  virtual void keep(protocol::task_spec&& spec, std::vector<protocol::value_ptr>&& inputs) = 0;
  /// Runs a kept task on the calling thread, in place of waiting for it. False if it cannot.
  virtual bool run_here(session& held, task_id id) = 0;
  /// `blocked` is null for a thread that user code started.
  virtual void block(session& held, context* blocked) = 0;
  virtual void unblock(session& held, context* blocked) = 0;
  virtual protocol::worker_status status() const = 0;
  virtual void retire(session& held) = 0;
  virtual std::vector<protocol::activity> activities() = 0;

protected:
  ~task_host() = default;
};

/// How soon a record must leave.
enum class haste : std::uint8_t {
  /// With the next batch, whenever that is.
  none,
  /// As soon as the node has acknowledged the batch before.
  paced,
  now,
  /// The calling thread has nothing better to do, so it sends the record itself if it can.
  here,
};

/// The kinds of answer that could have been others.
enum class look : std::uint8_t { question, wait, timed_get, cancel, node, gpus, mishap, arrivals };

/// A value that is ready to send. If it is stored, its block stays pinned while this lives.
struct packed_value {
  protocol::value_ptr contents;
  protocol::block_address block = 0;
  std::shared_ptr<const void> pin;
};

/// A process's end of its job: the refs that it holds, its waits, and its records for the node.
/// The driver has one, and so has each worker. Thread-safe. Its parts are in client_*.cpp.
class client : public std::enable_shared_from_this<client> {
public:
  struct settings {
    std::string node;
    std::vector<int> gpus;
    std::shared_ptr<store::backing> store;
    /// Has the network's thread call `collect` soon.
    std::function<void()> post_flush;
    /// In the driver only.
    std::shared_ptr<observe::printer> printer;
    std::uint64_t backlog_bytes = limits::backlog_bytes;
    std::uint64_t unconfirmed_bytes = limits::unconfirmed_bytes;
    std::size_t window = limits::plain_tasks_sent;
    /// As in `worker_setup`.
    std::string dispatcher{};
    /// In a cluster's driver. Its workers have the head's address in their environment.
    std::shared_ptr<const config::cluster> cluster{};
    /// These two have the calling thread do the network's work, which saves waking another. The
    /// first stands in for `post_flush`, and the second passes the start of a wait.
    std::function<void()> flush_here{};
    poller poll{};
    /// What makes a time since 1970 of a steady one. Runs are timed only if it is set.
    std::optional<std::chrono::nanoseconds> epoch{};
    object_id job{};
    /// As in `worker_setup`. Zero in the driver.
    int threads = 0;
  };

  explicit client(settings chosen) : settings_(std::move(chosen)) {}

  /// The calling thread's client, or else the process's. Throws `error` if no runtime exists.
  static std::shared_ptr<client> current();
  static void make_current(std::shared_ptr<client> only);
  /// It must outlive the calling thread.
  void adopt_thread();

  const settings& about() const { return settings_; }

  /// This process is a child that has been forked since. It has none of the client's threads, and
  /// must not use its link.
  bool is_forked() const { return origin_.in_child(); }

  /// `action` is called before each task, actor or call is submitted, on the submitting thread. Set
  /// it before any thread submits.
  void before_submit(std::function<void()> action) { before_submit_ = std::move(action); }

  /// For what is about to submit, and must first see all that such a submit would publish.
  void prepare_to_submit() const {
    if (before_submit_)
      before_submit_();
  }

  // For user code.
  handle submit(protocol::task_spec&& spec, detail::request& call);
  handle put(detail::writer& value);
  handle adopt(object_id id);
  static void release(entry* target) noexcept;
  detail::pinned_bytes open(entry& target, std::optional<duration> timeout);
  void prefetch(const std::vector<entry*>& targets);
  std::vector<bool> wait(const std::vector<entry*>& targets, std::size_t count,
                         std::optional<duration> timeout);
  bool cancel(entry& target);
  void retire_worker();
  /// Call before asking the home about it.
  void make_known(const entry& target) {
    session held(*this);
    require_open();
    make_known(held, {target.id});
  }
  /// The driver sends more plain tasks at a time to a large cluster.
  void fit_window(const protocol::members& cluster);
  /// By function: how many of the driver's tasks it has yet to send.
  std::vector<std::uint64_t> held_back();
  /// Throws `cancelled` if the job has ended, or the calling task has been cancelled.
  void check_interrupt() {
    const session held(*this);
    throw_if_interrupted();
  }

  template <class Payload> Payload ask(protocol::query question) {
    session held(*this);
    return codec::decode<Payload>(exchange(held, std::move(question)));
  }

  /// Gives `see()`, and has the home record that. A rerun gets what its first run saw instead.
  /// `subject` tells one question of a kind from another.
  template <class Answer, class See> Answer observe(look kind, std::uint64_t subject, See see) {
    const context* running = current_context;
    if (running == nullptr || !running->journaled)
      return see();
    auto seen = begin_observing(kind, subject);
    if (seen.step == 0)
      return seen.answer.empty() ? see() : codec::decode<Answer>(seen.answer);
    Answer answer = see();
    seen.answer = codec::encode(answer);
    end_observing(seen);
    return answer;
  }

  template <class Payload> Payload observe(const protocol::query& question) {
    return observe<Payload>(look::question, digest_of(codec::encode(question)),
                            [&] { return ask<Payload>(question); });
  }

  template <class Record> void tell(const Record& record) {
    keep_pace();
    session held(*this);
    require_open();
    send(held, record, haste::paced);
  }

  /// Forgets the plain tasks that the driver has yet to send.
  void drop_held_back() {
    session held(*this);
    drop_reserve(held);
  }
  /// Ends all waits, and refuses further work, with `cancelled` and that text.
  void close(std::string why = "the runtime that this belongs to has ended");

  // For the worker's executor.
  void set_host(task_host& host) { host_ = &host; }
  /// Call before each task or method. A method never blocks in `submit`, so an actor that has sent
  /// too much waits here instead, and its own callers then feel that.
  void await_turn(context& running);
  /// `digest` is that of the value, if it may have to be made again.
  packed_value pack(detail::writer& value, std::uint64_t digest);
  /// A value that will leave the job. Throws `error`, whose text continues a sentence about the
  /// value, if it holds a handle that cannot, or has over `most` bytes.
  static protocol::value_ptr pack_portable(detail::writer& value, std::size_t most);
  detail::pinned_bytes unpack(object_id id, const protocol::value_ptr& contents);
  void settle(session& held, object_id id, const protocol::value_ptr& contents);
  protocol::outbox<protocol::from_client>& out(session&) { return out_; }
  void flush(session& held, haste when);
  /// How many threads are waiting for the lock.
  int contenders() const { return contenders_; }

  template <class Record> void send(session& held, const Record& record, haste when) {
    out_.add(record);
    flush(held, when);
  }

  // For the network's thread.
  void on(session& held, protocol::resolved&& record) { settle(held, record.id, record.contents); }
  void on(session& held, protocol::answer&& record);
  void on(session& held, protocol::ack&& record);
  void on(session& held, protocol::survey&& record);
  /// What a blocked task or thread tells a survey. Call it with the lock held.
  static protocol::activity activity_of(task_id id, const waiter* sleeper);
  /// Whether the session has made a flush necessary, which the caller then does by `collect`.
  static bool take_flush(session& held) { return std::exchange(held.post_flush_, false); }
  /// Asks for a flush if records have been waiting for company.
  void flush_stragglers(session& held);
  protocol::outbox<protocol::from_client> collect(session& held);

private:
  friend class session;
  friend class arrivals;
  class blocked_scope;

  struct question_asked {
    waiter asker;
    std::optional<std::string> answer;
  };

  /// The entry with one more count, and whether it is new.
  std::pair<entry*, bool> acquire(object_id id);
  /// Gives the entry back, to be destroyed, if that was the last count.
  std::unique_ptr<entry> drop_count(session& held, entry& target);
  /// One step of the calling task or actor, or of this process.
  struct step {
    object_id parent;
    object_id id;
    /// Zero unless the home records it.
    std::uint64_t number = 0;
    /// It may have been taken before.
    bool repeats = false;
    bool muted = false;
  };
  step next_step(session& held);
  /// Stands in for what a muted step would have made.
  handle muted_result(session& held);
  /// Its `step` is zero if there is nothing to record, and its `answer` is then any earlier one.
  protocol::observed begin_observing(look kind, std::uint64_t subject);
  void end_observing(const protocol::observed& seen);

  /// Gives `use()`, which stores or reads a large object. Whether that throws `object_lost` depends
  /// on the node and the moment, so a rerun is told what its first run was.
  template <class Use> auto use_store(std::uint64_t subject, Use use) {
    if (current_context == nullptr || !current_context->journaled)
      return use();
    const bool must_succeed = repeat_mishap(subject);
    try {
      return use();
    } catch (const object_lost& problem) {
      record_mishap(subject, problem.cause(), must_succeed);
      throw;
    }
  }
  /// Throws what an earlier run was thrown here. Otherwise says whether one went on from here.
  bool repeat_mishap(std::uint64_t subject);
  void record_mishap(std::uint64_t subject, const protocol::failure& cause, bool fatal);
  object_id id_of(const handle& target) const;
  std::vector<object_id> ids_of(const std::vector<handle>& handles) const;
  protocol::route route_for(const protocol::task_spec& spec,
                            const std::vector<entry*>& inputs) const;
  bool over_budget(const backlog& owed) const {
    return owed.bytes > settings_.backlog_bytes + owed.extra;
  }
  void wait_for_room(session& held, backlog& owed);
  /// Waits, without the lock, if much has been sent that the home may not have. So nothing piles up
  /// on the way to a node or driver that is stopped or slow.
  void keep_pace() {
    if (far_ahead_.load(std::memory_order_relaxed))
      await_home();
  }
  void await_home();
  void require_open() const;

  /// Whether the task is to be sent later. If so, its inputs are held until then.
  bool hold_back(const protocol::task_spec& spec, entry& result, const std::vector<entry*>& inputs);
  void send_oldest(session& held);
  void drop_reserve(session& held);
  void fill_window(session& held);
  /// One that was sent has its result.
  void leave_window(session& held, entry& result);
  /// Call before sending a record that names these.
  void make_known(session& held, const std::vector<object_id>& ids);
  /// The window widens while no node has a queue: the cluster is large, or those tasks wait.
  void check_window(session& held);
  void window_checked(session& held, bool stalled);
  static constexpr std::uint64_t window_token = 0;

  void watch(session& held, entry& target);
  /// Waits until `count` of `pending` are ready, or something comes to `others`. False at the
  /// deadline.
  bool await(session& held, const std::vector<entry*>& pending, std::size_t count, instant deadline,
             arrivals* others = nullptr);
  /// Whether each of `targets` is among the first `count` to be ready, as 0 or 1.
  std::string choose(const std::vector<entry*>& targets, std::size_t count, instant deadline);
  /// Sleeps until `sleeper` is marked. False at the deadline.
  bool sleep(session& held, waiter& sleeper, instant deadline, bool cancellable);
  void throw_if_interrupted() const;

  /// Sends a record that has a token, and waits for its answer.
  template <class Record> std::string exchange(session& held, Record record) {
    require_open();
    record.token = ++last_token_;
    send(held, record, haste::here);
    return await_answer(held, record.token);
  }
  std::string await_answer(session& held, std::uint64_t token);
  /// Throws the grant's failure.
  std::pair<store::block, std::shared_ptr<const void>>
  take_block(const protocol::block_grant& grant, std::uint64_t size);

  settings settings_;
  task_host* host_ = nullptr;
  fork_guard origin_;
  std::function<void()> before_submit_;

  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
  bool closed_ = false;
  std::string why_closed_;
  id_table<entry*> entries_;
  /// For the driver's threads, and those that tasks start.
  id_source stray_ids_{random_id()};
  boost::unordered_flat_set<waiter*> sleepers_;
  std::map<std::uint64_t, question_asked*> questions_;
  std::uint64_t last_token_ = 0;

  protocol::outbox<protocol::from_client> out_;
  bool flush_due_ = false;
  bool flush_posted_ = false;
  bool awaiting_ack_ = false;

  /// Bytes that have left `out_`, and bytes that the home is known to have.
  std::uint64_t sent_ = 0;
  std::uint64_t confirmed_ = 0;
  std::atomic<bool> far_ahead_ = false;

  backlog backlog_;

  reserve reserve_;
  std::size_t usual_window_ = settings_.window;
  std::size_t window_ = usual_window_;
  std::size_t in_window_ = 0;
  bool checking_window_ = false;
};

/// Gives up the calling task's CPU while it lives. Make and destroy it with the lock held.
class client::blocked_scope {
public:
  blocked_scope(client& owner, session& held) : host_(owner.host_), held_(held) {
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
  session& held_;
};

} // namespace troupe::worker
