// Handing out elements, and the client's beginning and end.
#include "data/element_reader.hpp"

#include <algorithm>

#include "observe/log.hpp"
#include "protocol/errors.hpp"

namespace troupe::data {
namespace {

iteration_request request_for(const element_reader::settings& chosen) {
  return {chosen.id, static_cast<std::uint64_t>(chosen.options.epoch), chosen.options.consumer,
          static_cast<std::int64_t>(coordinator::to_ms(bounded(chosen.options.timeout)))};
}

} // namespace

element_reader::element_reader(std::shared_ptr<site> here, settings chosen)
    : element_reader(here, chosen,
                     here->ask(ds::get_or_create_iteration{request_for(chosen), chosen.reader,
                                                           chosen.is_rerun})) {}

element_reader::element_reader(std::shared_ptr<site>& here, settings& chosen,
                               iteration_client joined)
    : here_(std::move(here)), settings_(std::move(chosen)), client_(joined.client),
      has_taken_over_(joined.has_taken_over) {
  stopping_ = !has_client();
  threads_.run([this] { keep_reporting(); });
}

void element_reader::finish_delivery(std::uint64_t unread) {
  const auto done = std::exchange(delivered_, std::nullopt);
  if (!done)
    return;
  const auto& about = done->contents.about;
  elements_ += about.count - done->skip - unread;
  if (about.lease)
    ledger_.mark_read(about, about.count - unread);
  if (about.last)
    report_soon();
}

std::deque<element_reader::arrival>::iterator element_reader::due() {
  if (!is_coordinated())
    return arrivals_.begin();
  const auto first = std::ranges::min_element(arrivals_, {}, &arrival::turn);
  const auto comes_earlier = [&](const auto& each) {
    return !each.second.ended && std::pair(each.second.round, each.first) < first->turn;
  };
  return first == arrivals_.end() || std::ranges::any_of(sources_, comes_earlier) ? arrivals_.end()
                                                                                  : first;
}

bool element_reader::is_at_end() const {
  if (!news_ || !arrivals_.empty() || in_doubt_)
    return false;
  if (news_->finished)
    return true;
  // The reruns of those that are overdue may need this reader's CPU.
  if (leases_to_clients(settings_.job))
    return news_->drained && (!settings_.options.stay || news_->only_overdue_left);
  // A task whose worker has yet to register may turn out to be local.
  const auto is_done = [&](const task_info& task) {
    const auto own = sources_.find(task.id);
    return own != sources_.end()
               ? own->second.ended
               : task.complete || !task.worker.listener.empty() || !settings_.node.empty();
  };
  const bool any_ended = std::ranges::any_of(
      sources_, [](const auto& each) { return each.second.listed && each.second.ended; });
  return !is_coordinated() && any_ended && std::ranges::all_of(news_->tasks, is_done);
}

bool element_reader::next(detail::delivery& into) {
  std::unique_lock lock(mutex_);
  if (last_report_)
    return false;
  if (!std::exchange(is_awake_, true)) {
    last_answer_ = last_start_ = clock_.now();
    report_soon();
  }
  finish_delivery(0);
  const auto has_news = [this] { return due() != arrivals_.end() || problem_ || is_at_end(); };
  while (!arrived_.wait_for(lock, std::chrono::milliseconds(200), has_news)) {
    lock.unlock();
    settings_.check_interrupt();
    lock.lock();
  }
  const auto first = due();
  if (first == arrivals_.end()) {
    if (problem_ && problem_->thrown)
      protocol::raise(*problem_->thrown);
    if (problem_)
      throw failed(problem_->problem.code, problem_->problem.message);
    lock.unlock();
    // Otherwise its lanes would take splits that come back, and nobody would read them.
    stop(0);
    return false;
  }
  const auto& taken = delivered_.emplace(std::move(*first));
  arrivals_.erase(first);
  if (taken.from->queued-- == static_cast<std::size_t>(settings_.options.prefetch))
    lanes_changed_.notify_all();
  into = {taken.contents.bytes ? std::string_view(*taken.contents.bytes) : "",
          taken.contents.about.count, taken.skip};
  return true;
}

void element_reader::fail(chunk why) {
  if (!problem_ && !stopping_)
    problem_ = std::move(why.about);
  arrived_.notify_all();
  lanes_changed_.notify_all();
  report_soon();
}

bool element_reader::stop_fetching(std::uint64_t unread, const std::vector<split_progress>& known) {
  if (last_report_)
    return false;
  finish_delivery(known.empty() ? unread : 0);
  auto last = report();
  if (!known.empty()) {
    last.progress = known;
    last.elements -= std::min(last.elements, unread);
  }
  last.has_stopped = true;
  last_report_ = std::move(last);
  arrivals_.clear();
  for (const auto& [id, from] : sources_)
    for (const auto& each : from.lanes)
      if (each.by)
        each.by->close();
  lanes_changed_.notify_all();
  return true;
}

void element_reader::stop(std::uint64_t unread, const std::vector<split_progress>& known) {
  std::unique_lock lock(mutex_);
  if (!stop_fetching(unread, known) || settings_.job.name.empty())
    return;
  const auto last = report();
  lock.unlock();
  try {
    here_->ask(ds::client_heartbeat{last}, nullptr, limits::grace_after_cancel);
  } catch (const failed&) {
    // Every further report says the same.
  }
}

void element_reader::leave(std::uint64_t unread) {
  std::unique_lock lock(mutex_);
  stop_fetching(unread, {});
  if (stopping_.exchange(true))
    return;
  report_soon();
  const auto last = report();
  // With other readers to come, its last positions are worth waiting for a head that is down.
  const bool is_shared = !settings_.job.name.empty();
  const auto patience =
      is_shared && !problem_ ? limits::placement_wait : limits::grace_after_cancel;
  lock.unlock();
  if (is_shared)
    here_->ask(ds::release_client{last}, nullptr, patience);
  else
    here_->ask(ds::remove_job{settings_.id}, nullptr, patience);
}

void element_reader::close(std::uint64_t unread) noexcept {
  try {
    leave(unread);
  } catch (const std::exception& problem) {
    observe::log(level::debug, "a data reader could not take its leave: {}", problem.what());
  }
  threads_.stop();
}

void element_reader::outlive_task() {
  const std::lock_guard lock(mutex_);
  outlives_task_ = true;
  report_soon();
}

void element_reader::abandon() noexcept {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  stop_fetching(0, {});
  report_soon();
}

} // namespace troupe::data
