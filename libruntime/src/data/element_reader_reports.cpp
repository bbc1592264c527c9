// Reporting to the dispatcher, and following the tasks that it lists.
#include <algorithm>

#include "core/text.hpp"
#include "data/element_reader.hpp"
#include "observe/log.hpp"

namespace troupe::data {

void element_reader::report_soon() {
  report_due_ = true;
  report_wanted_.notify_all();
}

client_report element_reader::report() {
  if (last_report_)
    return *last_report_;
  client_report made{.client = client_,
                     .progress = ledger_.progress(),
                     .elements = elements_,
                     .fed = std::exchange(fed_, false) || !arrivals_.empty() || delivered_,
                     .next_round = next_round_,
                     .held_at = held_at_,
                     .outlives_task = outlives_task_};
  for (auto& [id, from] : sources_)
    if (std::exchange(from.unreachable, false))
      made.unreachable.push_back(id);
  return made;
}

void element_reader::keep_reporting() {
  constexpr std::chrono::milliseconds eager_pause{5};
  auto pause = eager_pause;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    report_due_ = false;
    const auto sent = report();
    const bool is_reading = is_awake_ && !last_report_;
    lock.unlock();
    try {
      const auto news = here_->ask(ds::client_heartbeat{sent}, &stopping_);
      const bool in_doubt = is_reading && is_in_doubt(news);
      lock.lock();
      if (is_reading && !last_report_) {
        apply(sent, news, in_doubt);
        watch_workers();
      }
    } catch (const std::exception&) {
      if (!lock)
        lock.lock();
      // The reader goes on without the head for as long as elements keep coming.
      if (auto why = present_failure(); why.about.problem.code != code::unavailable ||
                                        (is_reading && !fed_ && arrivals_.empty() && !delivered_))
        fail(std::move(why));
      report_due_ = false;
    }
    // What a hungry reader waits for may be news that only the dispatcher has.
    const bool hungry = is_reading && (held_at_ || (!sent.fed && !fed_));
    pause = hungry ? std::min(2 * pause, limits::data_heartbeat) : eager_pause;
    report_wanted_.wait_for(lock, hungry ? pause : limits::data_heartbeat,
                            [this] { return stopping_ || report_due_; });
  }
}

bool element_reader::is_in_doubt(const client_news& news) {
  const bool may_end = news.finished || news.drained || !leases_to_clients(settings_.job);
  bool any = false;
  for (const auto& each : news.absent) {
    const bool is_ours = each.task != object_id{};
    // The job's result waits for such a task, whose rerun may need this reader's CPU.
    if (is_ours && ((!may_end && !each.overdue) || settings_.is_unfinished(each.task)))
      continue;
    any = true;
    if (is_ours && each.overdue)
      here_->ask(ds::give_up_client{each.client}, &stopping_);
    else if (each.overdue && !std::exchange(told_of_doubt_, true))
      observe::log(level::warn,
                   "a reader of epoch {} of data job {} has gone silent; this one waits out its "
                   "timeout, to read what it had",
                   settings_.options.epoch, quoted_name(settings_.job.name));
  }
  return any && may_end;
}

void element_reader::apply(const client_report& sent, const client_news& news, bool in_doubt) {
  const bool finished = news.finished && !in_doubt;
  const bool came_late = !news_ || (in_doubt_ && news_->finished && elements_ == 0);
  if (finished && came_late && !settings_.is_rerun && !settings_.job.name.empty())
    observe::log(level::warn, "epoch {} of data job {} has been read to its end already",
                 settings_.options.epoch, quoted_name(settings_.job.name));
  in_doubt_ = in_doubt;
  ledger_.settle(sent.progress, news);
  if (news.hold_at != held_at_) {
    held_at_ = news.hold_at >= next_round_ ? news.hold_at : std::nullopt;
    report_due_ = report_due_ || news.hold_at;
  }
  for (auto& [id, from] : sources_)
    from.listed = false;
  const auto wanted = std::ranges::count_if(
      news.tasks, [this](const task_info& task) { return is_wanted(task.worker); });
  for (const auto& task : news.tasks)
    if (is_wanted(task.worker) || sources_.contains(task.id))
      follow(task, static_cast<std::size_t>(wanted));
  for (auto& [id, from] : sources_) {
    from.ended = from.ended || !from.listed || from.info.complete || finished;
    for (const auto& each : from.lanes)
      if (each.by && (from.ended || each.listener != from.info.worker.listener))
        each.by->close();
  }
  std::erase_if(sources_, [](const auto& item) {
    const auto& from = item.second;
    return !from.listed && from.threads == 0 &&
           std::ranges::all_of(from.lanes, [](const lane& each) { return each.queued == 0; });
  });
  news_ = news;
  arrived_.notify_all();
  lanes_changed_.notify_all();
}

bool element_reader::is_wanted(const worker_info& worker) const {
  const bool only_local =
      settings_.job.targets == target_workers::local || is_static(settings_.job.sharding);
  return !only_local || (settings_.node.empty() ? worker.machine == settings_.machine
                                                : worker.name == settings_.node);
}

void element_reader::follow(const task_info& task, std::size_t tasks) {
  constexpr int usual_lanes = 64;
  auto& from = sources_.try_emplace(task.id, source{.info = task, .round = task.starting_round})
                   .first->second;
  from.info = task;
  from.listed = true;
  if (!from.lanes.empty() || stopping_)
    return;
  const int fair = std::min(task.worker.threads, usual_lanes / static_cast<int>(tasks));
  from.threads = !leases_to_clients(settings_.job) ? 1
                 : settings_.options.threads != 0  ? settings_.options.threads
                                                   : std::max(fair, 1);
  for (int number = 0; number < from.threads; ++number)
    threads_.run(
        [this, &own = from.lanes.emplace_back(lane{from, number})] { keep_fetching(own); });
}

void element_reader::watch_workers() {
  constexpr std::chrono::seconds between_starts{2};
  const auto now = clock_.now();
  // What the other consumers have had may still be on its way here.
  if (const auto lost = news_.value().lost_consumer;
      !lost || due() != arrivals_.end() || delivered_)
    last_round_ = now;
  else if (now - last_round_ > between_starts)
    refuse(code::aborted, "consumer {} of data job {} has left, so there are no further rounds",
           *lost, quoted_name(settings_.job.name));
  if (std::exchange(answered_, false) || due() != arrivals_.end() || held_at_ || is_at_end() ||
      problem_ || (in_doubt_ && (news_->finished || !sources_.empty()))) {
    last_answer_ = last_start_ = now;
    return;
  }
  const auto& tasks = news_.value().tasks;
  const bool none_local = sources_.empty() && !tasks.empty();
  const bool all_known =
      !settings_.node.empty() || std::ranges::none_of(tasks, [](const task_info& task) {
        return task.worker.listener.empty();
      });
  if (none_local && all_known &&
      (is_static(settings_.job.sharding) || now - last_answer_ > limits::connection_silence))
    refuse(code::failed_precondition,
           "this reader may use only local workers, and none of the job's is {}",
           settings_.node.empty() ? "on its host" : "on node " + settings_.node);
  if (now - last_answer_ > limits::placement_wait)
    refuse(code::unavailable, "no data worker has answered for {}{}",
           coordinator::in_seconds(limits::placement_wait), connection_problem_);
  // Starting workers may outlast this client's timeout, so it needs a thread of its own.
  if (now - last_start_ > between_starts && !stopping_ && !std::exchange(starting_, true)) {
    last_start_ = now;
    threads_.run([this] { start_workers(); });
  }
}

void element_reader::start_workers() {
  std::optional<chunk> problem;
  try {
    settings_.start_workers(stopping_);
  } catch (const std::exception&) {
    problem = present_failure();
  }
  const std::lock_guard lock(mutex_);
  starting_ = false;
  // The two are equal once a worker has answered.
  const bool is_needed = !answered_ && last_start_ != last_answer_;
  last_start_ = clock_.now();
  if (problem && is_needed)
    fail(std::move(*problem));
}

} // namespace troupe::data
