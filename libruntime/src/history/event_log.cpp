#include "history/event_log.hpp"

#include <algorithm>

namespace troupe::history {
namespace {

std::uint64_t weight_of(const page& one) { return sizeof one + 64 + one.records.size(); }

std::uint64_t share_of(track which, std::uint64_t budget) {
  return budget / 8 * (which == track::spans ? 5 : 1);
}

} // namespace

void event_log::add(std::shared_ptr<const page> news) {
  const std::lock_guard lock(mutex_);
  const auto which = news->kept_in;
  auto& [pages, bytes] = tracks_.at(static_cast<std::size_t>(which));
  bytes += weight_of(*news);
  pages.push_back(std::move(news));
  for (; pages.size() > 1 && bytes > share_of(which, about_.job.budget); pages.pop_front())
    bytes -= weight_of(*pages.front());
  ++edition_;
}

void event_log::add(excerpt news) {
  // The pages go first, so that whoever sees that the job has ended has them all.
  for (auto& each : news.pages)
    add(std::move(each));
  revise(std::move(news.about));
}

void event_log::revise(summary about) {
  const std::lock_guard lock(mutex_);
  if (about_.job.state == job_state::running)
    about_ = std::move(about);
  ++edition_;
}

void event_log::close(job_state how, std::string problem) {
  const std::lock_guard lock(mutex_);
  if (about_.job.state != job_state::running)
    return;
  about_.job.state = how;
  about_.job.problem = std::move(problem);
  about_.job.ended = now();
  ++edition_;
}

job_entry event_log::job() const {
  const std::lock_guard lock(mutex_);
  return about_.job;
}

excerpt event_log::since(const cursor& from) const {
  const std::lock_guard lock(mutex_);
  excerpt news{about_};
  for (std::size_t i = 0; i < track_count; ++i) {
    const auto& pages = tracks_.at(i).pages;
    const auto is_old = [&](const auto& each) { return each->first < from.at(i); };
    news.pages.insert(news.pages.end(), std::partition_point(pages.begin(), pages.end(), is_old),
                      pages.end());
  }
  return news;
}

std::uint64_t event_log::edition() const {
  const std::lock_guard lock(mutex_);
  return edition_;
}

} // namespace troupe::history
