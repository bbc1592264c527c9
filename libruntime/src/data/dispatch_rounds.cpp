// Coordinated reads: all consumers must agree on the round at which a worker joins or leaves.
#include <algorithm>

#include "data/dispatch.hpp"

namespace troupe::data {

std::optional<std::uint64_t> dispatch::negotiate(iteration_record& run, int consumer,
                                                 const client_report& report) {
  const auto is_pending = [this](const auto& each) {
    return !tasks_.at(each.second).starting_round;
  };
  if (std::none_of(run.tasks.begin(), run.tasks.end(), is_pending)) {
    run.joining.reset();
    return std::nullopt;
  }
  if (!run.joining || report.next_round > run.joining->round) {
    constexpr std::uint64_t widest_margin = 1024;
    const auto margin = run.joining ? std::min(2 * run.joining->margin, widest_margin) : 1;
    run.joining = {report.next_round + margin, margin};
  }
  auto& [round, margin, confirmed] = run.joining.value();
  if (report.held_at == round)
    confirmed.insert(consumer);
  if (std::ssize(confirmed) < job_of(run).consumers)
    return round;
  for (const auto& each : run.tasks) {
    if (is_pending(each)) {
      tasks_.at(each.second).starting_round = round;
      save(each.second);
    }
  }
  run.joining.reset();
  return std::nullopt;
}

void dispatch::ask_removal(ticket call, const ds::maybe_remove_task& wish) {
  const auto found = tasks_.find(wish.task);
  if (found == tasks_.end())
    return front_.answer(call, {}, protocol::co::pack(true));
  const int consumers = job_of(iterations_.at(found->second.iteration)).consumers;
  if (consumers == 0)
    refuse(code::failed_precondition, "only the tasks of coordinated reads can be removed");
  if (wish.consumer < 0 || wish.consumer >= consumers)
    refuse(code::failed_precondition, "there is no consumer {}, as the job has consumers = {}",
           wish.consumer, consumers);
  auto& asked = found->second.removals;
  const auto withdraw = [&asked, call] {
    std::erase_if(asked, [&](const removal& each) { return each.call == call; });
  };
  if (!front_.park(call, withdraw))
    return;
  asked.push_back({call, wish.consumer, wish.round, now_ + limits::removal_wait});
  std::set<int> agreed;
  for (const auto& each : asked)
    if (each.round == wish.round)
      agreed.insert(each.consumer);
  if (std::ssize(agreed) == consumers)
    drop_task(wish.task);
}

void dispatch::answer_removals(task_record& asked, bool removed, instant due_by) {
  std::erase_if(asked.removals, [&](const removal& each) {
    if (each.deadline <= due_by)
      front_.answer(each.call, {}, protocol::co::pack(removed));
    return each.deadline <= due_by;
  });
}

} // namespace troupe::data
