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

void run_queue::suspend(position waiting) {
  suspended_.splice(suspended_.end(), started_, waiting);
  put_aside_[waiting->order.spec.id] = waiting;
}

void run_queue::wake(task_id id) { woken_.splice(woken_.end(), suspended_, put_aside_.at(id)); }

std::optional<run_queue::position> run_queue::resume_next() {
  if (woken_.empty())
    return std::nullopt;
  const auto next = woken_.begin();
  put_aside_.erase(next->order.spec.id);
  started_.splice(started_.end(), woken_, next);
  return next;
}

work* run_queue::find_put_aside(task_id id) const {
  const auto found = put_aside_.find(id);
  return found != put_aside_.end() ? &*found->second : nullptr;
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
