#include "scheduler/ready_queue.hpp"

#include <iterator>

namespace troupe::scheduler {

void ready_queue::push(task& ready, bool in_front) {
  ready.enter(task_state::ready);
  ready.queue = this;
  ++size_;
  auto& ids = ranks_[ready.urgent ? urgent_rank : rank{ready.spec.priority, ready.spec.depth}];
  if (in_front)
    ids.push_front(ready.spec.id);
  else
    ids.push_back(ready.spec.id);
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
    for (auto& ids = ranks_.begin()->second; !ids.empty(); ids.pop_front())
      if (auto* found = member(ids.front()))
        return found;
  return nullptr;
}

task* ready_queue::back() {
  for (; !ranks_.empty(); ranks_.erase(std::prev(ranks_.end())))
    for (auto& ids = ranks_.rbegin()->second; !ids.empty(); ids.pop_back())
      if (auto* found = member(ids.back()))
        return found;
  return nullptr;
}

} // namespace troupe::scheduler
