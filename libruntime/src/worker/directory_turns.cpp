#include "worker/directory_turns.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "observe/log.hpp"
#include "worker/lock_waits.hpp"
#include "worker/thread_origin.hpp"

namespace troupe::worker {
namespace {

thread_local bool has_turn = false;

} // namespace

bool directory_turns::is_due(const context* owner) const {
  return turns_.empty() ? waiting_.front() == owner : turns_.back().owner == owner;
}

void directory_turns::await(std::unique_lock<std::mutex>& lock, const context* owner) {
  constexpr std::chrono::milliseconds between_looks{50};
  auto warn_at = steady_clock::now() + limits::slow_wait;
  idleness_meter idleness;
  idleness.was_idle();
  for (bool was_stuck = false;
       !changed_.wait_for(lock, between_looks, [&] { return is_due(owner); });) {
    const bool is_stuck = idleness.was_idle() && !turns_.empty() &&
                          std::ranges::all_of(turns_.back().threads, awaits_another_thread);
    if (std::exchange(was_stuck, is_stuck) && is_stuck)
      return;
    if (steady_clock::now() < warn_at)
      continue;
    warn_at = instant::max();
    lock.unlock();
    observe::log(level::warn,
                 "work has waited 10 s for its working directory, as this system forbids "
                 "`unshare`; set `isolated` for the task or actor that calls `chdir`");
    lock.lock();
  }
}

void directory_turns::take(const context* owner) {
  const unwatched own_work;
  give_up();
  std::unique_lock lock(mutex_);
  waiting_.push_back(owner);
  if (!is_due(owner))
    await(lock, owner);
  waiting_.erase(std::ranges::find(waiting_, owner));
  if (turns_.empty() || turns_.back().owner != owner) {
    turns_.push_back({owner, {}});
    enter_(owner);
  }
  turns_.back().threads.push_back(own_thread());
  has_turn = true;
  if (!waiting_.empty())
    changed_.notify_all();
}

void directory_turns::give_up() {
  if (!std::exchange(has_turn, false))
    return;
  const std::lock_guard lock(mutex_);
  for (auto& each : turns_)
    std::erase(each.threads, own_thread());
  const bool has_ended = turns_.back().threads.empty();
  std::erase_if(turns_, [](const turn& each) { return each.threads.empty(); });
  if (has_ended && !turns_.empty())
    enter_(turns_.back().owner);
  if (has_ended && !waiting_.empty())
    changed_.notify_all();
}

} // namespace troupe::worker
