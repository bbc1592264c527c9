#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include <boost/container/small_vector.hpp>

#include "core/forks.hpp"
#include "observe/printer.hpp"
#include "protocol/batch.hpp"
#include "store/backing.hpp"
#include "worker/context.hpp"

namespace troupe::config {
struct cluster;
}

namespace troupe::worker {

struct client_settings {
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
  /// first stands in for `post_flush`, and a thread runs the second before it goes to sleep.
  std::function<void()> flush_here{};
  poller poll{};
  /// Added to a steady time, it gives the time since 1970. Runs are timed only if it is set.
  std::optional<std::chrono::nanoseconds> epoch{};
  object_id job{};
  /// As in `worker_setup`. Zero in the driver.
  int threads = 0;
  /// Those that a worker can run on.
  std::uint32_t cores = 2;
  /// How often a worker looks for another's result before it sleeps between looks.
  int yields_before_sleep = 0;
};

/// How soon a record must leave.
enum class flush_priority : std::uint8_t {
  /// With the next batch, whenever that is.
  none,
  /// As `paced`, unless a commit is due in a few milliseconds anyway.
  soon,
  /// As soon as the node has acknowledged the batch before.
  paced,
  now,
  /// The calling thread has nothing better to do, so it sends the record itself if it can.
  here,
};

class uplink;

/// Holds the client's one lock, and puts off system calls until it is released.
class client_lock {
public:
  explicit client_lock(uplink& owner);
  ~client_lock() { unlock(); }

  void lock();
  void unlock();

  void wake(waiter& sleeper) { sleepers_.push_back(sleeper.mark()); }
  void later(std::function<void()> action) { actions_.push_back(std::move(action)); }
  /// Whether a flush has become necessary, which the network's thread then does by `collect`.
  bool take_flush() { return std::exchange(post_flush_, false); }

private:
  friend class uplink;
  unwatched own_work_;
  uplink& owner_;
  std::unique_lock<std::mutex> lock_;
  bool post_flush_ = false;
  bool flush_here_ = false;
  boost::container::small_vector<void*, 2> sleepers_;
  std::vector<std::function<void()>> actions_;
};

/// What a worker's actors have done, and is not in the outbox yet.
class pending_commit {
public:
  /// Writes all that must go ahead of a step of that actor.
  virtual void precede_step(client_lock& held, context& actor) = 0;
  /// Writes the rest, which ends a commit.
  virtual void complete(client_lock& held) = 0;

protected:
  ~pending_commit() = default;
};

/// A client's link to its node: the records that are to go there, when they leave, and the threads
/// that sleep until something comes back. It has the client's lock. Thread-safe.
class uplink {
public:
  explicit uplink(const client_settings& settings) : settings_(settings) {}

  /// This process is a child that has been forked since. It has none of the client's threads, and
  /// must not use its link.
  bool is_forked() const { return origin_.in_child(); }
  /// How many threads are waiting for the lock.
  int contenders() const { return contenders_; }

  template <class Record> void tell(const Record& record) {
    keep_pace();
    client_lock held(*this);
    require_open();
    send(held, record, flush_priority::paced);
  }
  template <class About> typename About::answer ask(About about) {
    client_lock held(*this);
    return ask(held, std::move(about));
  }
  /// Waits if much has been sent that the tracker may not have. So nothing piles up on the way to a
  /// node or driver that is stopped or slow.
  void keep_pace() {
    if (far_ahead_.load(std::memory_order_relaxed))
      await_tracker();
  }

  // The rest need the lock.
  bool closed() const { return closed_; }
  void require_open() const;
  /// Wakes all sleepers. False if it was closed already.
  bool close(client_lock& held, std::string why);

  protocol::outbox<protocol::from_client>& out(client_lock&) { return out_; }
  /// It grows with every record but a `worker_status`.
  std::uint64_t bytes_written(client_lock&) const { return sent_ + out_.size() - status_bytes_; }
  void flush(client_lock& held, flush_priority when);
  template <class Record> void send(client_lock& held, const Record& record, flush_priority when) {
    out_.add(record);
    flush(held, when);
  }
  /// Whoever sets it must flush now and then, and when it is cleared.
  bool commits_regularly = false;
  /// `only` must last until the link is closed.
  void set_commit(pending_commit& only) { commit_ = &only; }
  void precede_step(client_lock& held, context& running) {
    if (running.is_actor && commit_ != nullptr && !closed_)
      commit_->precede_step(held, running);
  }
  void end_commit(client_lock& held) {
    if (commit_ != nullptr && !closed_)
      commit_->complete(held);
  }

  /// Tokens start at one, as zero is that of the submit window.
  template <class About> typename About::answer ask(client_lock& held, About about) {
    require_open();
    end_commit(held);
    const auto token = ++last_token_;
    send(held, protocol::question<About>{std::move(about), token}, flush_priority::here);
    return codec::decode<typename About::answer>(await_answer(held, token));
  }

  /// Does not wait. `use` is called on the network's thread, with the lock and the answer.
  template <class About, class Use> void ask_then(client_lock& held, About about, Use use) {
    require_open();
    handlers_[++last_token_] = [use = std::move(use)](client_lock& then, std::string_view answer) {
      use(then, codec::decode<typename About::answer>(answer));
    };
    send(held, protocol::question<About>{std::move(about), last_token_}, flush_priority::now);
  }

  /// Sleeps until `sleeper` is marked. False at the deadline.
  bool sleep(client_lock& held, waiter& sleeper, instant deadline, bool cancellable);
  const auto& sleepers() const { return sleepers_; }

  // For the network's thread.
  void answered(client_lock& held, protocol::answer&& record);
  void acknowledged(client_lock& held);
  /// Gives what is to be sent. A worker's batch ends with its `status`.
  protocol::outbox<protocol::from_client> collect(client_lock& held,
                                                  std::optional<protocol::worker_status> status);

private:
  friend class client_lock;

  struct open_question {
    waiter asker;
    std::optional<std::string> answer;
  };

  void await_tracker();
  std::string await_answer(client_lock& held, std::uint64_t token);

  const client_settings& settings_;
  fork_guard origin_;
  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
  bool closed_ = false;
  std::string why_closed_;
  boost::unordered_flat_set<waiter*> sleepers_;
  std::map<std::uint64_t, open_question*> questions_;
  std::map<std::uint64_t, std::function<void(client_lock&, std::string_view)>> handlers_;
  std::uint64_t last_token_ = 0;

  protocol::outbox<protocol::from_client> out_;
  pending_commit* commit_ = nullptr;
  bool flush_due_ = false;
  bool flush_posted_ = false;
  bool awaiting_ack_ = false;
  /// Bytes that have left `out_`, and bytes that the tracker is known to have.
  std::uint64_t sent_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t status_bytes_ = 0;
  std::atomic<bool> far_ahead_ = false;
};

} // namespace troupe::worker
