// Allocations as objects of the job, and the boards of the gangs that run in them.
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

void tracker::on(node_index from, node_usage&& record) { nodes_[from].usage = std::move(record); }
void tracker::on(node_index from, share_news&& record) { allocations_.on(from, record); }

void tracker::from_head(link_id link, slots_answer&& record) {
  if (link == head_.link())
    allocations_.on(record);
}

bool tracker::settle_allocations() {
  allocations_.ask();
  const auto outcomes = allocations_.take_outcomes();
  for (const auto& [id, result] : outcomes) {
    auto* object = find(id);
    if (object == nullptr || !object->task)
      continue;
    if (result.problem.empty())
      settle(*object, std::make_shared<value>(value{.bytes = codec::encode(result.nodes)}));
    else
      settle(*object, failed_value(failure_of(object->task->spec, failure_kind::unschedulable,
                                              result.problem)));
  }
  return !outcomes.empty();
}

void tracker::end_allocation(object_id id) {
  allocations_.release(id);
  if (const auto board = gangs_.extract(id))
    for (const auto state : board.mapped().states())
      unpin(state);
}

gang_news tracker::tell_board(object_id gang, gang_note note) {
  gang_board::turnover states;
  auto news = gangs_[gang].answer(std::move(note), states);
  for (const auto id : states.taken)
    pin(id);
  for (const auto id : states.dropped)
    unpin(id);
  return news;
}

} // namespace troupe::lineage
