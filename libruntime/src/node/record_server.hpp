/// In the head's table of jobs, the keys of a job's record start with "R", its name and a zero
/// byte. "C" and its name has the id of the driver that has claimed it.
#pragma once

#include <condition_variable>

#include "node/job_calls.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// Keeps resumable jobs' records for their drivers, and lets one driver at a time have each.
/// Thread-safe. Each function throws `error`.
class record_server {
public:
  /// One connection of a driver, from its claim on.
  class session {
  public:
    explicit session(record_server& server) : server_(server) {}
    session(const session&) = delete;
    session& operator=(const session&) = delete;
    ~session();

    /// A driver that is submitted takes the record at once. Any other first waits to see whether
    /// the last still lives.
    std::string claim(const claim_record& wish);
    protocol::round_done run(record_round round);
    void release();

  private:
    bool is_current() const;

    record_server& server_;
    claim_record claim_;
  };

  /// A driver that is silent for so long has given up its record.
  record_server(storage::table& rows, std::chrono::seconds patience)
      : rows_(rows), patience_(patience) {}

  std::vector<named_job> list();
  /// Throws if a driver has that record.
  void require_idle(const std::string& name);
  /// Shuts out the drivers of that job, and with `erases` removes its records. They include those
  /// of a program's further runtimes. False if there were none.
  bool close(const std::string& name, bool erases);

private:
  struct holder {
    object_id driver{};
    std::uint64_t dial = 0;
    attempt_id attempt = 0;
    std::string who = "another process";
    /// Unset once it is known to have gone.
    std::optional<instant> heard{};
    std::uint64_t calls = 0;
    int calls_under_way = 0;
  };

  /// Reads its claim, if this head has yet to.
  void load(const std::string& name);
  bool is_alive(const holder& any) const;
  /// Waits until the holder has spoken or gone. Gives why the record cannot be had, or nothing.
  std::string await_holder(const std::string& name);

  storage::table& rows_;
  const std::chrono::seconds patience_;
  /// An earlier head's drivers count as heard from then.
  const instant started_ = steady_clock::now();
  /// Held from the check of a claim until what rests on it is stored. It comes before `mutex_`.
  std::mutex writing_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, holder> holders_;
};

/// Removes the records of that job, with those of a program's further runtimes.
std::vector<storage::change> erasure_of_records(const std::string& name);
/// Says what the header in those bytes does. They are null if it is missing.
named_job describe_record(const std::string& name, const std::string* header);
/// The error for a second driver.
std::string runs_already(const std::string& name, const std::string& who);

} // namespace troupe::node
