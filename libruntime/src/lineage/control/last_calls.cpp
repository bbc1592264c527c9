#include "lineage/control/last_calls.hpp"

#include "lineage/inspection/inspector.hpp"

namespace troupe::lineage {

bool last_calls::are_over() {
  constexpr int most_rounds = 8;
  constexpr std::chrono::seconds longest_standstill{2};
  if (job_.now - began_ >= limits::job_end)
    return true;
  const inspector view(job_);
  const auto has_ended = [&](task_id id) {
    const auto* call = job_.objects.find(id);
    return call == nullptr || !view.is_unfinished(*call);
  };
  while (!awaited_.empty() && has_ended(awaited_.back()))
    awaited_.pop_back();
  if (awaited_.empty()) {
    if (rounds_++ == most_rounds)
      return true;
    for (const auto* each : view.unfinished())
      if (each->kind == protocol::task_kind::call)
        awaited_.push_back(each->id);
  } else if (job_.now - checked_ < longest_standstill) {
    return false;
  } else if (std::erase_if(awaited_, has_ended); awaited_.size() == awaited_at_check_) {
    return true;
  }
  checked_ = job_.now;
  awaited_at_check_ = awaited_.size();
  return awaited_.empty();
}

} // namespace troupe::lineage
