/// The records of jobs that run alone. Each is in `jobs/NAME` of a state's folder, as `record.db`
/// beside a `lock`. Each function throws `error`.
#pragma once

#include "core/descriptor.hpp"
#include "node/job_calls.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// One that this process has to itself.
class local_record {
public:
  /// Makes it if there is none.
  local_record(const std::filesystem::path& state_dir, const std::string& name);

  storage::table& rows() { return *rows_; }
  /// Removes its files, and any folders that are then empty. Nothing may use its rows any more.
  void remove() noexcept;

private:
  std::filesystem::path folder_;
  descriptor lock_;
  std::unique_ptr<storage::table> rows_;
};

std::vector<named_job> local_jobs(const std::filesystem::path& state_dir);
/// False if there is none.
bool discard_local_job(const std::filesystem::path& state_dir, const std::string& name);

} // namespace troupe::node
