// Dormant records: those that nobody uses, but that a rebuild or a replay might. Lineage has cycles
// (a task's journal names a child whose input the task put), so they are freed by tracing.
#include <algorithm>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

/// The memory of dormant records, and the size of the copies that they keep.
struct tracker::burden {
  std::uint64_t heap = 0;
  std::uint64_t stored = 0;
};

namespace {

std::uint64_t heap_of(const object_record& object) {
  return sizeof(object_record) + sizeof(value) + object.contents->bytes.size() +
         object.contents->contains.size() * sizeof(object_id);
}

std::uint64_t heap_of(const task_record& task) {
  return sizeof(task_record) + sizeof(object_lineage) + task.spec.arguments.size() +
         (task.spec.inputs.size() + task.spec.contains.size()) * sizeof(object_id) +
         (task.steps ? std::min<std::uint64_t>(task.steps->bytes(), 256 * limits::kib) : 0);
}

std::uint64_t stored_of(const object_record& object) {
  return object.copies.empty() ? 0 : object.contents->stored_size;
}

} // namespace

void tracker::keep(object_id id) {
  if (auto* object = find(id))
    object->kept = true;
}

void tracker::lull(object_record& object) {
  object.dormant = true;
  sweep_.needed = true;
  ++sweep_.dormant;
  for (const auto inner : object.contents->contains) {
    keep(inner);
    unpin(inner);
  }
  shed_copies(object);
  sweep_.new_bytes +=
      heap_of(object) + stored_of(object) +
      (object.lineage && object.lineage->recipe ? heap_of(*object.lineage->recipe) : 0);
}

void tracker::wake(object_record& object) {
  std::vector<object_record*> waking;
  const auto rouse = [&](object_record& each) {
    each.dormant = false;
    --sweep_.dormant;
    maybe_unused_.push_back(each.id);
    waking.push_back(&each);
  };
  for (rouse(object); !waking.empty();) {
    const auto* next = waking.back();
    waking.pop_back();
    for (const auto id : next->contents->contains) {
      if (auto* inner = find(id); inner != nullptr && inner->dormant)
        rouse(*inner);
      pin(id);
    }
  }
}

void tracker::shed_copies(object_record& dormant) {
  if (dormant.copies.empty())
    return;
  if (!is_safe(dormant)) {
    const auto* recipe = dormant.lineage ? dormant.lineage->recipe.get() : nullptr;
    if (recipe == nullptr || dormant.lineage->securing ||
        (recipe->extras && recipe->extras->spoiled) ||
        (recipe->steps && recipe->steps->forgotten()))
      return;
    // A task that is still running cannot be run again, and may come to wait for its own put.
    if (const auto* maker = find(recipe->spec.id); maker != nullptr && maker->task)
      return;
    dormant.lost_with = 0;
  }
  std::erase_if(dormant.copies, [&](const copy_record& copy) {
    if (!is_driver(copy.node))
      nodes_[copy.node].out.add(drop{dormant.id, copy.serial});
    return !is_driver(copy.node);
  });
}

/// Both triggers keep the time spent on sweeps in proportion to other work.
void tracker::sweep_if_heavy() {
  const auto enough = std::min<std::uint64_t>(settings_.lineage_bytes / 4, 64 * limits::mib);
  if (sweep_.new_bytes >
      std::max({enough, sweep_.old_bytes / 2, objects_.size() * sizeof(object_record)}))
    sweep();
}

void tracker::sweep_if_due() {
  if (sweep_.needed && sweep_.dormant > 0 &&
      now_ - sweep_.last >= std::chrono::microseconds(5) * objects_.size())
    sweep();
}

/// Marks what `root` may need, and weighs the part of that which nothing before it has marked.
tracker::burden tracker::trace(object_record& root) {
  burden found;
  std::vector<object_record*> reached;
  const auto mark = [&](object_id id) {
    if (auto* object = find(id);
        object != nullptr && !std::exchange(object->kept, true) && object->dormant)
      reached.push_back(object);
  };
  const auto mark_all = [&](const std::vector<object_id>& ids) {
    std::for_each(ids.begin(), ids.end(), mark);
  };
  const auto mark_task = [&](task_record* task) {
    if (task == nullptr || std::exchange(task->traced, sweep_.number) == sweep_.number)
      return false;
    task->for_each_held(mark);
    if (task->steps)
      mark_all(task->steps->kept());
    return true;
  };
  for (auto* next = &root;; next = reached.back(), reached.pop_back()) {
    if (next->task && next->task->steps)
      mark_all(next->task->steps->kept());
    if (next->lineage) {
      mark(next->lineage->actor);
      if (mark_task(next->lineage->recipe.get()) && next->dormant)
        found.heap += heap_of(*next->lineage->recipe);
    }
    if (next->actor) {
      for (const auto& each : next->actor->log) {
        mark_all(each.needs);
        if (each.steps)
          mark_all(each.steps->kept());
      }
      found.heap += next->dormant ? sizeof(actor_record) + next->actor->log.weight() : 0;
    }
    if (next->dormant) {
      mark_all(next->contents->contains);
      shed_copies(*next);
      found.heap += heap_of(*next);
      found.stored += stored_of(*next);
    }
    if (reached.empty())
      return found;
  }
}

void tracker::sweep() {
  propagate();
  sweep_.needed = false;
  ++sweep_.number;
  std::vector<object_record*> keepers;
  std::vector<object_record*> unsafe;
  std::vector<object_record*> dormant;
  for (const auto& [id, object] : objects_) {
    object->kept = false;
    if (object->actor && object->actor->death)
      trim_log(*object->actor);
    if (object->dormant)
      dormant.push_back(object.get());
    else if (object->can_be_rebuilt())
      unsafe.push_back(object.get());
    else if (object->actor || (object->task && object->task->steps))
      keepers.push_back(object.get());
  }
  // What running tasks and actors keep has limits of its own, and no copy would free it.
  std::uint64_t kept_bytes = 0;
  for (auto* each : keepers) {
    const auto own = trace(*each);
    kept_bytes += own.heap + own.stored;
  }
  burden all;
  std::uint64_t unsafe_bytes = 0;
  std::vector<burden> burdens;
  burdens.reserve(unsafe.size());
  for (auto* each : unsafe) {
    const auto& own = burdens.emplace_back(trace(*each));
    all.heap += own.heap;
    all.stored += own.stored;
    unsafe_bytes += each->contents->stored_size;
  }
  for (auto* each : dormant) {
    if (!each->kept) {
      --sweep_.dormant;
      erase(*each);
    }
  }
  // Copying costs room too, so old copies may take as much as the objects that they stand behind.
  const bool heavy_heap = all.heap > settings_.lineage_bytes;
  const bool heavy_store = all.stored > std::max(settings_.lineage_bytes, unsafe_bytes);
  for (std::size_t i = 0; i < unsafe.size(); ++i) {
    const bool to_blame = (heavy_heap && burdens[i].heap * 2 * unsafe.size() >= all.heap) ||
                          (heavy_store && burdens[i].stored * 2 * unsafe.size() >= all.stored);
    if (to_blame && !unsafe[i]->lost())
      secure(*unsafe[i]);
  }

  sweep_.last = now_;
  sweep_.old_bytes = kept_bytes + all.heap + all.stored;
  sweep_.new_bytes = 0;
}

} // namespace troupe::lineage
