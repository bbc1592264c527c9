#include "scheduler/graph_planner.hpp"

namespace troupe::scheduler {

namespace {

constexpr std::size_t most_inputs = 16;

/// When that worker should have all of the task's inputs.
std::uint64_t inputs_due(const job& owner, const task& waiting, const client& worker) {
  auto due = owner.plan.now;
  for (std::size_t i = 0; i < waiting.inputs.size(); ++i) {
    if (waiting.inputs[i])
      continue;
    const auto& maker = owner.tasks.at(waiting.spec.inputs[i]);
    due = std::max(due, maker.post->planned_end +
                            (maker.worker == worker.link ? 0 : graph_plan::crossing_time));
  }
  return due;
}

} // namespace

bool graph_planner::can_go_early(const job& owner, const task& waiting) const {
  if (waiting.state() != task_state::waiting || waiting.missing == 0 || !waiting.is_plain() ||
      waiting.inputs.size() > most_inputs)
    return false;
  for (std::size_t i = 0; i < waiting.inputs.size(); ++i) {
    const auto id = waiting.spec.inputs[i];
    const auto& input = waiting.inputs[i];
    const auto* maker = input ? nullptr : owner.tasks.find(id);
    if (input ? is_failure(input) || !cache_.is_here(id, input)
              : maker == nullptr || !maker->post ||
                    !owner.plan.posters.contains(maker->spec.function))
      return false;
  }
  return true;
}

void graph_planner::plan(job& owner, std::span<const taker> takers, bool has_idle_cpu) {
  auto& candidates = owner.plan.candidates;
  if (takers.empty())
    candidates.clear();
  for (; !candidates.empty(); candidates.pop_front()) {
    auto* next = owner.tasks.find(candidates.front());
    if (next == nullptr || !can_go_early(owner, *next))
      continue;
    const auto start_on = [&](const taker& each) {
      return std::max(inputs_due(owner, *next, *each.worker), each.worker->planned_end);
    };
    const auto& best = *std::ranges::min_element(takers, {}, start_on);
    auto& worker = *best.worker;
    if (worker.tasks >= best.window || worker.early_tasks >= owner.plan.lookahead)
      return;
    const auto start = start_on(best);
    const bool queues = start > inputs_due(owner, *next, worker) + graph_plan::crossing_time;
    if (!(queues && has_idle_cpu) && loans_.give_slot(owner, *next))
      work_.send_task(worker, *next, start);
  }
}

} // namespace troupe::scheduler
