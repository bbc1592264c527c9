#pragma once

#include "lineage/objects/object_directory.hpp"

namespace troupe::lineage {

/// How far running tasks and calls say that they are. It is only ever shown.
class progress_board {
public:
  explicit progress_board(const object_directory& objects) : objects_(objects) {}

  void on(node_index, protocol::task_progress&& record) {
    if (const auto* object = objects_.find_unfinished(record.id))
      reports_[record.id] = {record, object->task->attempt};
  }

  /// Null if it has said nothing in this attempt.
  const protocol::task_progress* of(task_id id) const {
    const auto found = reports_.find(id);
    const auto* object = objects_.find_unfinished(id);
    return found != reports_.end() && object != nullptr &&
                   object->task->attempt == found->second.attempt
               ? &found->second.said
               : nullptr;
  }

  std::vector<protocol::task_progress> all() const {
    std::vector<protocol::task_progress> found;
    for (const auto& [id, each] : reports_)
      if (of(id) != nullptr)
        found.push_back(each.said);
    return found;
  }

  void forget_ended() {
    boost::unordered::erase_if(reports_, [this](auto& each) { return of(each.first) == nullptr; });
  }

private:
  struct report {
    protocol::task_progress said;
    int attempt;
  };

  const object_directory& objects_;
  id_map<report> reports_;
};

} // namespace troupe::lineage
