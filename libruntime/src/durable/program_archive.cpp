#include "durable/program_archive.hpp"

#include <sys/stat.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/program_folder.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"
#include "storage/program_rows.hpp"

namespace troupe::durable {

namespace fs = std::filesystem;

namespace {

std::string refusal_of_program(const fs::path& folder, int cause) {
  return "the head cannot keep a program in " + printable(folder.string()) + ": " +
         (cause == ENOSPC ? "the disk is full" : describe_refusal(cause));
}

/// Within one file system the files are linked, and only their folders take room.
std::uint64_t cost_of_copy(const fs::path& program, const fs::path& folder) {
  std::uint64_t bytes = 64 * limits::kib;
  struct stat from {};
  struct stat to {};
  if (::stat(program.c_str(), &from) == 0 && ::stat(folder.c_str(), &to) == 0 &&
      from.st_dev == to.st_dev)
    return bytes;
  for (const auto& each : fs::recursive_directory_iterator(program))
    bytes += each.is_regular_file() ? each.file_size() : 0;
  return bytes;
}

/// Sorts ahead of every path.
std::string key_of_whole(const std::string& hash) { return '\1' + hash; }

} // namespace

void write_programs(storage::table& rows, const fs::path& folder, const std::string& only) {
  storage::bulk_writer writer(rows);
  storage::program_rows(folder, only)
      .read_all(std::bind_front(&storage::bulk_writer::add, &writer));
  for (const auto& each : fs::directory_iterator(folder))
    if (only.empty() || each.path().filename() == only)
      writer.add(key_of_whole(each.path().filename()), {});
  writer.finish();
}

program_archive::program_archive(fs::path folder, std::unique_ptr<storage::table> rows)
    : folder_(std::move(folder)), rows_(std::move(rows)) {
  std::error_code problem;
  fs::create_directories(folder_, problem);
  if (problem)
    throw error("the head cannot make " + printable(folder_.string()) + ": " + problem.message());
  if (!rows_)
    return;
  rows_->read_all(
      [this](std::string_view key, std::string_view) {
        if (const std::string hash(key.substr(1)); !fs::exists(folder_ / hash))
          storage::unpack_program(folder_, hash,
                                  [&](const auto& visit) { rows_->read_all(visit, hash); });
      },
      key_of_whole({}));
}

std::string program_archive::keep(const fs::path& program) try {
  const bool is_kept = fs::exists(folder_ / program.filename());
  if (!fs::exists(program))
    return is_kept ? "" : "the head no longer has the program";
  if (!is_kept && fs::space(folder_).available < cost_of_copy(program, folder_))
    return refusal_of_program(folder_, ENOSPC);
  // One that is kept may be about to be removed, and is looked for again.
  const std::lock_guard lock(mutex_);
  to_keep_.insert(program);
  return {};
} catch (const fs::filesystem_error& problem) {
  return refusal_of_program(folder_, problem.code().value());
}

void program_archive::store() try {
  std::unique_lock lock(mutex_);
  for (const auto& each : std::set(to_keep_)) {
    lock.unlock();
    copy_in(each);
    lock.lock();
    to_keep_.erase(each);
  }
  failure_.clear();
} catch (const error& problem) {
  const std::lock_guard lock(mutex_);
  failure_ = problem.what();
  throw;
}

/// One that has vanished is passed over, so that it fails its own actors alone.
void program_archive::copy_in(const fs::path& program) try {
  const auto hash = program.filename();
  if (!fs::exists(folder_ / hash) && fs::exists(program))
    copy_program(program, folder_ / hash);
  if (!sync_path(folder_))
    throw error(refusal_of_program(folder_, errno));
  if (rows_ && fs::exists(folder_ / hash) && !rows_->get(key_of_whole(hash)))
    write_programs(*rows_, folder_, hash);
} catch (const fs::filesystem_error& problem) {
  throw error(refusal_of_program(folder_, problem.code().value()));
}

std::string program_archive::trouble() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void program_archive::keep_only(const std::set<std::string>& hashes) try {
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(folder_, ignored)) {
    const auto hash = file.path().filename();
    if (hashes.contains(hash))
      continue;
    if (rows_)
      rows_->commit(storage::epoch::head, {{key_of_whole(hash)}, {hash, std::nullopt, true}});
    fs::remove_all(file, ignored);
  }
} catch (const error& problem) {
  observe::log(level::warn, "a program that is no longer needed is kept: {}", problem.what());
}

} // namespace troupe::durable
