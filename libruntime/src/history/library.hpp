#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "core/limits.hpp"
#include "history/book.hpp"
#include "history/source.hpp"

namespace troupe::history {

/// The head's histories: those of running jobs in memory, and the newest of the rest in a folder.
/// Nothing depends on them, so trouble with a file is only logged.
class library final : public source {
public:
  struct bounds {
    std::size_t jobs = limits::histories_kept;
    std::uint64_t bytes = limits::histories_bytes;
  };

  library(std::filesystem::path folder, inquirer ask, bounds most);

  /// Takes parcels from a driver, which starts from its oldest page, until its job is over or
  /// `next` throws.
  void follow(const std::function<parcel()>& next);

  std::vector<job_entry> jobs() override;
  parcel read(object_id job, const cursor& from) override;
  protocol::account inquire(object_id job, const protocol::inquiry& about) override {
    return ask_(job, about);
  }

private:
  struct stored_job {
    job_entry job;
    std::uint64_t bytes;
  };

  std::filesystem::path path_of(object_id job) const;
  void put_away(const std::shared_ptr<book>& over);
  void prune();

  std::filesystem::path folder_;
  inquirer ask_;
  bounds most_;
  std::mutex mutex_;
  std::map<object_id, std::shared_ptr<book>> open_;
  std::map<object_id, stored_job> stored_;
};

} // namespace troupe::history
