#pragma once

#include <deque>
#include <mutex>

#include "history/records.hpp"

namespace troupe::history {

/// One job's history. Past a track's share of the budget, its oldest pages go. Thread-safe.
class event_log {
public:
  explicit event_log(job_entry job) : about_{std::move(job)} {}

  void add(std::shared_ptr<const page> news);
  void add(excerpt news);
  /// Changes nothing once the job is over.
  void revise(summary about);
  void close(job_state how, std::string problem = {});

  job_entry job() const;
  excerpt since(const cursor& from) const;
  /// Rises with every change.
  std::uint64_t edition() const;

private:
  struct track_pages {
    std::deque<std::shared_ptr<const page>> pages;
    std::uint64_t bytes = 0;
  };

  mutable std::mutex mutex_;
  summary about_;
  std::array<track_pages, track_count> tracks_;
  std::uint64_t edition_ = 1;
};

} // namespace troupe::history
