#pragma once

#include "lineage/cluster/gang_board.hpp"
#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

/// Allocations as objects of the job, and the boards of the gangs that run in them.
class slot_objects {
public:
  explicit slot_objects(task_layer& job) : job_(job) {}

  /// Gives a value to each allocation whose wait is over. False if there is none.
  bool settle() {
    job_.slots.ask();
    const auto outcomes = job_.slots.take_outcomes();
    for (const auto& [id, result] : outcomes)
      if (auto* object = job_.objects.find_unfinished(id))
        job_.tasks.end(*object, result.problem.empty()
                                    ? protocol::carried_value(codec::encode(result.nodes))
                                    : failed_value(failure_of(object->task->spec,
                                                              protocol::failure_kind::unschedulable,
                                                              result.problem)));
    return !outcomes.empty();
  }

  void free(object_id id) {
    job_.slots.release(id);
    if (const auto board = gangs_.extract(id))
      for (const auto state : board.mapped().states())
        job_.objects.unpin(state);
  }

  /// A gang goes by the id of its first allocation.
  protocol::gang_news tell_board(object_id gang, protocol::gang_note note) {
    gang_board::turnover states;
    const auto* state = job_.objects.find(note.state);
    const auto digest = state != nullptr && state->contents ? digest_of(*state->contents) : 0;
    auto news = gangs_[gang].answer(std::move(note), states, digest);
    for (const auto id : states.taken)
      job_.objects.pin(id);
    for (const auto id : states.dropped)
      job_.objects.unpin(id);
    return news;
  }

  /// For a resumable job's record.
  std::vector<stored_gang> save() const {
    std::vector<stored_gang> all;
    all.reserve(gangs_.size());
    for (const auto& [id, board] : gangs_)
      all.push_back({id, board.to_store()});
    return all;
  }
  void restore(const stored_gang& gang) {
    for (const auto state : (gangs_[gang.id] = gang_board(gang.board)).states())
      job_.objects.pin(state);
  }

private:
  task_layer& job_;
  std::map<object_id, gang_board> gangs_;
};

} // namespace troupe::lineage
