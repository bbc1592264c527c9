#include "worker/run_queue.hpp"

#include <algorithm>

namespace troupe::worker {

void run_queue::add(protocol::run_task&& order) {
  auto& added = queued_.emplace_back();
  added.order = std::move(order);
  const auto& inputs = added.order.inputs;
  added.follows = std::find(inputs.begin(), inputs.end(), nullptr) != inputs.end();
  followers_ += added.follows ? 1 : 0;
}

void run_queue::keep(protocol::run_task&& order) {
  auto& added = queued_.emplace_front();
  added.order = std::move(order);
  added.kept = true;
  kept_[added.order.spec.id] = queued_.begin();
}

void run_queue::unlist(const work& leaving) {
  if (leaving.kept)
    kept_.erase(leaving.order.spec.id);
  followers_ -= leaving.follows ? 1 : 0;
}

run_queue::position run_queue::start(position chosen) {
  unlist(*chosen);
  started_.splice(started_.end(), queued_, chosen);
  return chosen;
}

std::optional<run_queue::position> run_queue::start_next(std::vector<task_id>& bounced) {
  for (; !queued_.empty(); queued_.pop_front()) {
    auto& [spec, inputs, attempt, alone, again, came] = queued_.front().order;
    if (!queued_.front().follows)
      return start(queued_.begin());
    const auto lacking =
        static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), nullptr) - inputs.begin());
    if (spec.inputs[lacking] == last_id_ && last_result_ && !is_failure(last_result_)) {
      inputs[lacking] = last_result_;
      return start(queued_.begin());
    }
    bounced.push_back(spec.id);
    unlist(queued_.front());
  }
  return std::nullopt;
}

std::optional<run_queue::position> run_queue::start_queued(task_id id) {
  const auto found = kept_.find(id);
  return found == kept_.end() ? std::nullopt : std::optional(start(found->second));
}

void run_queue::finish(position done, protocol::value_ptr result) {
  if (!done->kept) {
    last_id_ = done->order.spec.id;
    last_result_ = std::move(result);
  }
  started_.erase(done);
}

void run_queue::park(position waiting) {
  parked_[waiting->order.spec.id] = std::make_unique<parked_task>(*waiting);
  started_.erase(waiting);
}

std::optional<run_queue::position> run_queue::resume_next() {
  if (woken_.empty())
    return std::nullopt;
  const auto id = woken_.front();
  woken_.pop_front();
  parked_.at(id).restore(id, started_.emplace_back());
  parked_.erase(id);
  return std::prev(started_.end());
}

void run_queue::drop_parked() {
  woken_.clear();
  std::vector<task_id> all;
  for (const auto& [id, each] : parked_)
    all.push_back(id);
  for (const auto id : all)
    parked_.erase(id);
}

std::vector<task_id> run_queue::give_back(bool everything) {
  const auto wanted = everything ? queued() : (spare() + 1) / 2;
  std::vector<task_id> given;
  for (auto next = queued_.end(); given.size() < wanted;) {
    --next;
    if (next->follows && !everything)
      continue;
    given.push_back(next->order.spec.id);
    unlist(*next);
    next = queued_.erase(next);
  }
  return given;
}

bool run_queue::remove_queued(task_id id) {
  const auto found =
      std::ranges::find_if(queued_, [&](const work& each) { return each.order.spec.id == id; });
  if (found == queued_.end())
    return false;
  unlist(*found);
  queued_.erase(found);
  return true;
}

} // namespace troupe::worker
