#include "lineage/tasks/descendants.hpp"

namespace troupe::lineage {

std::optional<std::vector<task_id>> harmless_descendants(const object_directory& objects,
                                                         const step_range& range) {
  std::vector<task_id> found;
  for (std::vector left{range}; !left.empty();) {
    const auto next = left.back();
    left.pop_back();
    if (next.steps != nullptr && next.steps->last_effect > next.after)
      return std::nullopt;
    id_source children(next.taker);
    for (children.seek(next.after); children.step() < next.last;) {
      const auto* child = objects.find_unfinished(children.next());
      if (child == nullptr || child->contents || child->task->is_deferred())
        continue;
      const auto& task = *child->task;
      found.push_back(child->id);
      left.push_back({child->id, task.steps.get(), task.first_step(), task.cursor.high});
    }
  }
  return found;
}

} // namespace troupe::lineage
