#include "scheduler/impairment.hpp"

#include "core/limits.hpp"

namespace troupe::scheduler {

using namespace std::chrono_literals;

namespace {

/// A program that fails by itself is tried seldom, as each start runs its static initialisers.
instant::duration pause_after(instant::duration so_far, bool may_pass) {
  return may_pass ? std::clamp<instant::duration>(so_far, 50ms, 1s)
                  : std::clamp<instant::duration>(so_far, 1s, 1min);
}

} // namespace

void impairment::start_failed(std::string cause, bool may_pass, instant now) {
  const auto since = start_ ? start_->since : now;
  start_ = {std::move(cause), may_pass, since, now + pause_after(now - since, may_pass)};
}

void impairment::worker_started() {
  start_.reset();
  has_had_a_worker_ = true;
}

bool impairment::take_try(instant now) {
  if (start_ && now < start_->next_try)
    return false;
  if (start_)
    start_->next_try = now + pause_after(now - start_->since, start_->may_pass);
  return true;
}

bool impairment::is_final(instant now, std::chrono::nanoseconds handover) const {
  return start_ && now - start_->since >= (start_->may_pass ? limits::placement_wait : handover);
}

bool impairment::lacks_room(object_id id, std::uint64_t size, std::string cause, instant now) {
  room_cause_ = std::move(cause);
  room_since_ = now;
  wanted_ = size;
  return handed_back_.insert(id).second;
}

} // namespace troupe::scheduler
