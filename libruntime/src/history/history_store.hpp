#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "core/limits.hpp"
#include "history/event_log.hpp"
#include "history/source.hpp"

namespace troupe::history {

/// The head's histories: those of running jobs in memory, and the newest of the rest in a folder.
/// Nothing depends on them, so trouble with a file is only logged.
class history_store final : public source {
public:
  struct bounds {
    std::size_t jobs = limits::histories_kept;
    std::uint64_t bytes = limits::histories_bytes;
  };

  history_store(std::filesystem::path folder, inquirer ask, bounds most);

  /// Takes a driver's excerpts from `next`, until the job is over or `next` throws. The first
  /// excerpt starts at the oldest page that the driver has.
  void follow(const std::function<excerpt()>& next);

  /// Why the last job's file could not be written, or nothing.
  std::string trouble();

  std::vector<job_entry> jobs() override;
  excerpt read(object_id job, const cursor& from) override;
  protocol::wait_report inquire(object_id job, const protocol::inquiry& about) override {
    return ask_(job, about);
  }

private:
  struct stored_job {
    job_entry job;
    std::uint64_t bytes;
  };

  std::filesystem::path path_of(object_id job) const;
  void archive(const std::shared_ptr<event_log>& over);
  void prune();

  std::filesystem::path folder_;
  inquirer ask_;
  bounds most_;
  std::mutex mutex_;
  std::map<object_id, std::shared_ptr<event_log>> open_;
  std::map<object_id, stored_job> stored_;
  std::string trouble_;
};

} // namespace troupe::history
