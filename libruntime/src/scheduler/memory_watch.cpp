#include "scheduler/memory_watch.hpp"

namespace troupe::scheduler {

using namespace std::chrono_literals;

bool memory_watch::is_short(instant now) {
  if (now - measured_ >= 20ms) {
    measured_ = now;
    short_ = gauge_.is_short();
  }
  if (now - counted_ >= 1s)
    count_kills(now);
  return short_;
}

bool memory_watch::claim_kill(instant now) {
  count_kills(now);
  if (unclaimed_.empty())
    return false;
  unclaimed_.pop_front();
  return true;
}

void memory_watch::count_kills(instant now) {
  // A process that is killed takes a while to give back its memory, and only then exits.
  constexpr auto longest_dying = 10s;
  const auto kills = gauge_.kills().value_or(kills_);
  // After a long gap the node has had no workers, so those were others' processes.
  if (counted_ != instant{} && now - counted_ < longest_dying && kills > kills_)
    unclaimed_.insert(unclaimed_.end(), kills - kills_, now);
  kills_ = kills;
  counted_ = now;
  while (!unclaimed_.empty() && now - unclaimed_.front() > longest_dying)
    unclaimed_.pop_front();
}

} // namespace troupe::scheduler
