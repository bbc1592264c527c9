#include "node/local_record.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "node/lock.hpp"
#include "node/record_server.hpp"
#include "storage/job_record.hpp"
#include "storage/sqlite_table.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

constexpr const char* record_file = "record.db";
constexpr storage::table_kind record_kind{storage::jobs_table.name,
                                          storage::jobs_table.format_version, "finished work"};

fs::path folder_of_jobs(const fs::path& state_dir) { return state_dir / "jobs"; }

descriptor take_folder(const fs::path& folder) {
  auto lock = try_lock(folder / "lock", {});
  if (!lock)
    throw error(runs_already(
        folder.filename(), fmt::format("process {}", holder_of_lock(folder / "lock").value_or(0))));
  return lock;
}

void remove_folder(const fs::path& folder, std::error_code& problem) {
  // First, so that what is left at any moment is no record, and not a damaged one.
  fs::remove(folder / record_file, problem);
  if (!problem)
    fs::remove_all(folder, problem);
  if (std::error_code is_not_empty; fs::remove(folder.parent_path(), is_not_empty))
    fs::remove(folder.parent_path().parent_path(), is_not_empty);
}

named_job describe_job_in(const fs::path& folder) try {
  const auto header =
      storage::open_sqlite(folder / record_file, record_kind, storage::file_use::reader)
          ->get(storage::job_record::header_key);
  return describe_record(folder.filename(), header ? &*header : nullptr);
} catch (const error&) {
  return describe_record(folder.filename(), nullptr);
}

} // namespace

local_record::local_record(const fs::path& state_dir, const std::string& name)
    : folder_(folder_of_jobs(state_dir) / name), lock_(take_folder(folder_)) {
  for (const auto& each : {folder_of_jobs(state_dir), state_dir, state_dir.parent_path()})
    sync_path(each);
  rows_ = storage::open_sqlite(folder_ / record_file, record_kind, storage::file_use::lone_program);
}

void local_record::remove() noexcept {
  rows_.reset();
  std::error_code ignored;
  remove_folder(folder_, ignored);
}

std::vector<named_job> local_jobs(const fs::path& state_dir) {
  std::vector<named_job> all;
  std::error_code ignored;
  for (const auto& each : fs::directory_iterator(folder_of_jobs(state_dir), ignored))
    if (fs::exists(each.path() / record_file, ignored))
      all.emplace_back(describe_job_in(each)).is_running =
          holder_of_lock(each.path() / "lock").has_value();
  std::ranges::sort(all, {}, &named_job::name);
  return all;
}

bool discard_local_job(const fs::path& state_dir, const std::string& name) {
  bool has_any = false;
  for (const auto& each : local_jobs(state_dir)) {
    if (each.name != name && !each.name.starts_with(name + '#'))
      continue;
    const auto folder = folder_of_jobs(state_dir) / each.name;
    const auto lock = take_folder(folder);
    std::error_code problem;
    remove_folder(folder, problem);
    if (problem)
      throw error("cannot remove " + printable(folder.string()) + ": " + problem.message());
    has_any = true;
  }
  return has_any;
}

} // namespace troupe::node
