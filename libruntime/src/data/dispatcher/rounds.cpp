#include "data/dispatcher/rounds.hpp"

#include "data/dispatcher/workers.hpp"

namespace troupe::data {

void check_consumer(int consumer, int consumers) {
  if (consumer < 0 || consumer >= std::max(consumers, 1))
    refuse(code::failed_precondition, "there is no consumer {}, as the job has consumers = {}",
           consumer, consumers);
}

std::optional<std::uint64_t> negotiate(dispatch_state& db, iteration_record& run, int consumer,
                                       const client_report& report) {
  const auto is_pending = [&](const auto& each) {
    return !db.tasks.at(each.second).starting_round;
  };
  if (std::ranges::none_of(run.tasks, is_pending)) {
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
  if (std::ssize(confirmed) < db.job_of(run).consumers)
    return round;
  for (const auto& each : run.tasks) {
    if (is_pending(each)) {
      db.tasks.at(each.second).starting_round = round;
      db.save(each.second);
    }
  }
  run.joining.reset();
  return std::nullopt;
}

void ask_removal(dispatch_state& db, ticket call, const ds::maybe_remove_task& wish) {
  const auto found = db.tasks.find(wish.task);
  if (found == db.tasks.end())
    return db.sessions.answer(call, {}, protocol::co::pack(true));
  const int consumers = db.job_of(db.iterations.at(found->second.iteration)).consumers;
  if (consumers == 0)
    refuse(code::failed_precondition, "only the tasks of coordinated reads can be removed");
  check_consumer(wish.consumer, consumers);
  auto& asked = found->second.removals;
  const auto withdraw = [&asked, call] {
    std::erase_if(asked, [&](const removal& each) { return each.call == call; });
  };
  if (!db.sessions.park(call, withdraw))
    return;
  asked.push_back({call, wish.consumer, wish.round, db.now + limits::removal_wait});
  std::set<int> agreed;
  for (const auto& each : asked)
    if (each.round == wish.round)
      agreed.insert(each.consumer);
  if (std::ssize(agreed) == consumers)
    drop_task(db, wish.task);
}

} // namespace troupe::data
