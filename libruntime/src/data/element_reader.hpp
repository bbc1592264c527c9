#pragma once

#include <deque>
#include <list>
#include <map>

#include <troupe/detail/data_bridge.hpp>

#include "core/thread_pool.hpp"
#include "data/ledger.hpp"
#include "data/site.hpp"

namespace troupe::data {

/// One client of an iteration. A thread for each of its lanes fetches from a worker, and another
/// reports to the dispatcher. Its parts are in element_reader*.cpp.
class element_reader final : public detail::inflow {
public:
  struct settings {
    read_options options;
    job_options job;
    job_id id;
    /// Which workers are local: those with that name or, if it is empty, on that machine.
    std::string node;
    std::string machine;
    /// Called while no worker answers. It may throw, or block until its argument is set.
    std::function<void(const std::atomic<bool>&)> start_workers;
    /// Called by `next` now and then while it waits. It may throw.
    std::function<void()> check_interrupt;
    std::optional<ds::reader_identity> reader{};
    /// It takes over from an earlier run, and fetches nothing until `next` is called.
    bool is_rerun = false;
    /// Whether that task of the reader's own job is running, or is to run again. It may throw.
    std::function<bool(object_id)> is_unfinished{};
  };

  /// Throws `failed`.
  element_reader(std::shared_ptr<site> here, settings chosen);
  ~element_reader() override { close(0); }

  bool next(detail::delivery& into) override;
  void close(std::uint64_t unread) noexcept override;

  /// A rerun has no client if that of the earlier run has been released.
  bool has_client() const { return client_ != client_id{}; }
  bool has_taken_over() const { return has_taken_over_; }
  /// Call it only after `next` has returned true.
  const chunk_header& last_delivery() const { return delivered_.value().contents.about; }
  /// Leaves to others all that it has not handed out, and goes on reporting. If there are any
  /// `known` positions, they count in place of its own.
  void stop(std::uint64_t unread, const std::vector<split_progress>& known = {});
  /// As `close`, but throws `failed` if the dispatcher does not take its last positions.
  void leave(std::uint64_t unread);
  void outlive_task();
  /// Stops without telling the dispatcher, as if it had died.
  void abandon() noexcept;

private:
  using held = condition::held;
  struct source;

  struct lane {
    source& of;
    int number;
    std::shared_ptr<connection> by{};
    /// The listener that `by` leads to.
    std::string listener{};
    std::uint64_t chunks = 0;
    std::size_t queued = 0;
  };
  struct arrival {
    chunk contents;
    std::uint64_t skip;
    lane* from;
    /// Its turn in coordinated reads.
    std::pair<std::uint64_t, task_id> turn{};
  };
  /// A task that this client reads.
  struct source {
    task_info info;
    std::list<lane> lanes{};
    int threads = 0;
    bool listed = true;
    /// It has no more for this client.
    bool ended = false;
    bool unreachable = false;
    /// All of its elements before this one have come here.
    std::uint64_t resume_at = 0;
    /// The round to fetch next.
    std::uint64_t round = 0;
  };

  // The reporting thread.
  void keep_reporting();
  client_report report();
  /// Whether the epoch may lack what a dead reader had. It has such a reader given up, if it can.
  bool is_in_doubt(const client_news& news);
  void apply(const client_report& sent, const client_news& news, bool in_doubt);
  void follow(const task_info& task, std::size_t tasks);
  bool is_wanted(const worker_info& worker) const;
  void watch_workers();
  void start_workers();
  void report_soon();

  // The lanes' threads.
  void keep_fetching(lane& own);
  bool is_far_ahead(const source& from) const;
  void fetch_once(held& lock, lane& own);
  void take(held& lock, lane& own, chunk arrived);
  void take_elements(lane& own, chunk arrived);
  void ask_removal(held& lock, source& from);
  bool is_over(const source& from) const {
    return stopping_ || last_report_ || problem_ || from.ended;
  }

  // The thread that reads the elements.
  element_reader(std::shared_ptr<site>& here, settings& chosen, iteration_client joined);
  /// False if it had stopped already.
  bool stop_fetching(std::uint64_t unread, const std::vector<split_progress>& known);
  void finish_delivery(std::uint64_t unread);
  std::deque<arrival>::iterator due();
  bool is_at_end() const;
  void fail(chunk why);
  bool is_coordinated() const { return settings_.job.consumers != 0; }

  const std::shared_ptr<site> here_;
  const settings settings_;
  const client_id client_;
  const bool has_taken_over_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  condition arrived_;
  condition lanes_changed_;
  condition report_wanted_;
  bool report_due_ = false;
  bool is_awake_ = !settings_.is_rerun;
  bool outlives_task_ = false;
  /// Set once it has stopped fetching. Every later report repeats it.
  std::optional<client_report> last_report_;
  std::map<task_id, source> sources_;
  std::deque<arrival> arrivals_;
  std::optional<arrival> delivered_;
  ledger ledger_;
  std::optional<client_news> news_;
  bool in_doubt_ = false;
  bool told_of_doubt_ = false;
  std::optional<chunk_header> problem_;
  std::uint64_t elements_ = 0;
  bool fed_ = false;
  std::uint64_t next_round_ = 0;
  std::optional<std::uint64_t> held_at_;

  /// Whether a worker has answered since the last look, and why one has not.
  bool answered_ = false;
  bool starting_ = false;
  std::string connection_problem_;
  waking_clock clock_;
  instant last_answer_ = clock_.now();
  instant last_start_ = last_answer_;
  instant last_round_ = last_answer_;
  thread_pool threads_;
};

} // namespace troupe::data
