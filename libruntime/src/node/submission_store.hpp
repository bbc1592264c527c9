/// In the head's table of jobs, "S" and a name has a `submission`. With a zero byte after the name,
/// "O" starts the keys of its output, each of which ends with its offset, and "X" those of its
/// program.
#pragma once

#include "node/job_calls.hpp"
#include "storage/table.hpp"

namespace troupe::node {

struct submission {
  submit_job order{};
  protocol::wall_time submitted = 0;
  int starts = 0;
  int hand_overs = 0;
  /// Where it runs, or last ran.
  std::string node{};
  /// It is to be started, on another node if there is one.
  bool needs_start = true;
  /// The number of its driver's last report.
  std::uint64_t reports = 0;
  /// Where its output begins and ends.
  std::uint64_t output_begin = 0;
  std::uint64_t output_end = 0;
  /// Zero until it has ended. The other two are as in `job_output`.
  protocol::wall_time ended = 0;
  int status = 0;
  std::string problem{};

  const std::string& name() const { return order.plan.name; }
  int restarts() const { return std::max(starts - 1 - hand_overs, 0); }
  attempt_id attempt() const { return submitted + starts; }
};

/// What is stored of submitted jobs. Thread-safe. Each function throws `error`.
class submission_store {
public:
  explicit submission_store(storage::table& rows) : rows_(rows) {}

  std::vector<submission> load();
  /// Replaces any earlier one of that name. Its program is in `programs`, under its hash.
  void add(const submission& made, const std::filesystem::path& programs);
  /// Gives it as it is stored, with that output and those other changes.
  submission update(submission changed, const std::vector<printed>& output,
                    std::vector<storage::change> changes = {});
  /// For one that has ended.
  void erase(const std::string& name);

  void unpack_program(const submission& of, const std::filesystem::path& programs);
  job_output read(const submission& of, std::uint64_t from);

private:
  storage::table& rows_;
};

} // namespace troupe::node
