#include "worker/run_queue.hpp"

#include <algorithm>

namespace troupe::worker {

using slot_stage = store::result_slot::stage;

void run_queue::add(protocol::run_task&& order) {
  const bool lacks_input = std::ranges::count(order.inputs, nullptr) > 0;
  const bool is_early = lacks_input && order.loan && order.loan->slot;
  auto& added = (is_early ? early_ : queued_).emplace_back();
  added.order = std::move(order);
  added.is_early = is_early;
  added.arrival = ++arrivals_;
  added.follows = lacks_input && !is_early;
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
  started_.splice(started_.end(), chosen->is_early ? early_ : queued_, chosen);
  return chosen;
}

std::optional<run_queue::position> run_queue::start_next(std::vector<task_id>& bounced) {
  const auto stage = early_.empty() ? slot_stage::awaited : read_posts(early_.front().order);
  if (stage == slot_stage::withheld) {
    const auto given = give_back_early();
    bounced.insert(bounced.end(), given.rbegin(), given.rend());
  }
  const auto is_early_next = [&] {
    return stage == slot_stage::posted &&
           (queued_.empty() || early_.front().arrival < queued_.front().arrival);
  };
  for (; !queued_.empty() && !is_early_next(); queued_.pop_front()) {
    const auto& spec = queued_.front().order.spec;
    const auto& inputs = queued_.front().order.inputs;
    if (!queued_.front().follows)
      return start(queued_.begin());
    const auto lacking =
        static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), nullptr) - inputs.begin());
    if (spec.inputs[lacking] == last_id_ && last_result_ && !is_failure(last_result_)) {
      pass_last_result(queued_.front().order, lacking);
      return start(queued_.begin());
    }
    bounced.push_back(spec.id);
    unlist(queued_.front());
  }
  return is_early_next() ? std::optional(start(early_.begin())) : std::nullopt;
}

void run_queue::pass_last_result(protocol::run_task& follower, std::size_t input) const {
  follower.inputs[input] = last_result_;
  if (!is_stored(last_result_))
    return;
  // The node adds that block to its loan on hearing of the result.
  const auto loan = make_pooled<protocol::task_loan>();
  if (follower.loan)
    *loan = *follower.loan;
  loan->inputs.resize(follower.inputs.size());
  loan->inputs[input] = last_block_;
  follower.loan = loan;
}

slot_stage run_queue::read_posts(protocol::run_task& early) {
  posters_core_ = -1;
  for (std::size_t i = 0; i < early.inputs.size(); ++i) {
    if (early.inputs[i])
      continue;
    const auto& slot = slot_at_(early.loan->inputs.at(i).value());
    if (const auto stage = slot.now(); stage != slot_stage::posted)
      return stage;
    early.inputs[i] = slot.result();
    posters_core_ = posters_core_ < 0 ? slot.core() : posters_core_;
  }
  return slot_stage::posted;
}

bool run_queue::awaits_post() {
  return !early_.empty() && queued_.empty() && woken_.empty() &&
         read_posts(early_.front().order) == slot_stage::awaited;
}

std::vector<task_id> run_queue::give_back_early() {
  std::vector<task_id> given;
  for (; !early_.empty(); early_.pop_back()) {
    slot_at_(early_.back().order.loan->slot.value()).withhold();
    given.push_back(early_.back().order.spec.id);
  }
  return given;
}

std::optional<run_queue::position> run_queue::start_queued(task_id id) {
  const auto found = kept_.find(id);
  return found == kept_.end() ? std::nullopt : std::optional(start(found->second));
}

void run_queue::finish(position done, protocol::value_ptr result, store::block_address block) {
  if (!done->kept && !done->is_early) {
    last_id_ = done->order.spec.id;
    last_result_ = std::move(result);
    last_block_ = block;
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
  auto given = everything ? give_back_early() : std::vector<task_id>();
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
  for (auto* line : {&queued_, &early_}) {
    const auto found =
        std::ranges::find_if(*line, [&](const work& each) { return each.order.spec.id == id; });
    if (found != line->end()) {
      unlist(*found);
      line->erase(found);
      return true;
    }
  }
  return false;
}

} // namespace troupe::worker
