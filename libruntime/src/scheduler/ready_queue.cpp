#include "scheduler/ready_queue.hpp"

#include <iterator>

namespace troupe::scheduler {

void ready_queue::push(task& ready, bool in_front) {
  ready.enter(task_state::ready);
  ready.queue = this;
  ++size_;
  auto& rank = ranks_[ready.urgent ? urgent_rank : ready.spec.depth];
  if (in_front)
    rank.push_front(ready.spec.id);
  else
    rank.push_back(ready.spec.id);
}

void ready_queue::promote(const task& urgent) { ranks_[urgent_rank].push_front(urgent.spec.id); }

void ready_queue::remove(task& queued) {
  queued.queue = nullptr;
  if (--size_ == 0)
    return ranks_.clear();
  if (auto& first = ranks_.begin()->second; !first.empty() && first.front() == queued.spec.id)
    first.pop_front();
}

task* ready_queue::member(task_id id) const {
  auto* found = tasks_.find(id);
  return found != nullptr && found->queue == this ? found : nullptr;
}

task* ready_queue::front() {
  for (; !ranks_.empty(); ranks_.erase(ranks_.begin()))
    for (auto& rank = ranks_.begin()->second; !rank.empty(); rank.pop_front())
      if (auto* found = member(rank.front()))
        return found;
  return nullptr;
}

task* ready_queue::back() {
  for (; !ranks_.empty(); ranks_.erase(std::prev(ranks_.end())))
    for (auto& rank = ranks_.rbegin()->second; !rank.empty(); rank.pop_back())
      if (auto* found = member(rank.back()))
        return found;
  return nullptr;
}

} // namespace troupe::scheduler
