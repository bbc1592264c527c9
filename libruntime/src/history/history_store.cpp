#include "history/history_store.hpp"

#include <algorithm>

#include "history/file.hpp"
#include "observe/log.hpp"

namespace troupe::history {

namespace fs = std::filesystem;

history_store::history_store(fs::path folder, inquirer ask, bounds most)
    : folder_(std::move(folder)), ask_(std::move(ask)), most_(most) {
  std::error_code ignored;
  for (const auto& each : fs::directory_iterator(folder_, ignored)) {
    // A draft that was left when the head died.
    if (each.path().stem().extension() == ".history")
      fs::remove(each.path(), ignored);
    if (each.path().extension() != ".history")
      continue;
    try {
      auto job = load(each.path(), only({})).about.job;
      if (each.path() == path_of(job.id))
        stored_[job.id] = {job, each.file_size(ignored)};
    } catch (const error& problem) {
      observe::write_log(level::warn, problem.what());
    }
  }
}

fs::path history_store::path_of(object_id job) const {
  return folder_ / (to_string(job) + ".history");
}

void history_store::follow(const std::function<excerpt()>& next) {
  auto first = next();
  auto job = first.about.job;
  job.state = job_state::running;
  const auto kept = std::make_shared<event_log>(job);
  kept->add(std::move(first));
  {
    const std::lock_guard lock(mutex_);
    open_[job.id] = kept;
  }
  try {
    while (kept->job().state == job_state::running)
      kept->add(next());
  } catch (const std::exception&) {
    kept->close(job_state::lost);
  }
  archive(kept);
}

void history_store::archive(const std::shared_ptr<event_log>& over) {
  const auto job = over->job();
  // The lock is held throughout, so that an older link's file cannot replace a newer one's.
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(job.id);
  if (found == open_.end() || found->second != over)
    return;
  open_.erase(found);
  // A cluster that stops would push out every job's history with those of its detached actors.
  if (is_detached(job.id) || job.budget == 0)
    return;
  try {
    std::error_code ignored;
    fs::create_directories(folder_, ignored);
    stored_[job.id] = {job, save(over->since({}), path_of(job.id))};
    prune();
    trouble_.clear();
  } catch (const error& problem) {
    trouble_ = problem.what();
    observe::write_log(level::warn, problem.what());
  }
}

std::string history_store::trouble() {
  const std::unique_lock lock(mutex_, std::try_to_lock); // A file may be being written.
  return lock ? trouble_ : "";
}

void history_store::prune() {
  std::uint64_t bytes = 0;
  for (const auto& [id, each] : stored_)
    bytes += each.bytes;
  while (stored_.size() > 1 && (stored_.size() > most_.jobs || bytes > most_.bytes)) {
    const auto oldest = std::ranges::min_element(
        stored_, {}, [](const auto& each) { return each.second.job.ended; });
    std::error_code ignored;
    fs::remove(path_of(oldest->first), ignored);
    bytes -= oldest->second.bytes;
    stored_.erase(oldest);
  }
}

std::vector<job_entry> history_store::jobs() {
  const std::lock_guard lock(mutex_);
  std::vector<job_entry> all;
  all.reserve(open_.size() + stored_.size());
  for (const auto& [id, each] : open_)
    all.push_back(each->job());
  for (const auto& [id, each] : stored_)
    if (!open_.contains(id))
      all.push_back(each.job);
  std::sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.started > b.started; });
  return all;
}

excerpt history_store::read(object_id job, const cursor& from) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = open_.find(job); found != open_.end())
      return found->second->since(from);
    if (!stored_.contains(job))
      throw error("the head has no history of job " + to_string(job));
  }
  return load(path_of(job), from);
}

} // namespace troupe::history
