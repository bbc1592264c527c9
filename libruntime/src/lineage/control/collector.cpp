#include "lineage/control/collector.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

std::uint64_t heap_of(const object_record& object) {
  return sizeof(object_record) + sizeof(value) + object.contents->bytes.size() +
         object.contents->contains.size() * sizeof(object_id);
}

std::uint64_t heap_of(const task_record& task) {
  return sizeof(task_record) + sizeof(object_lineage) + task.spec.arguments.size() +
         (task.spec.inputs.size() + task.spec.contains.size()) * sizeof(object_id) +
         (task.steps ? std::min<std::uint64_t>(task.steps->bytes(), paged_log::page_bytes) : 0);
}

std::uint64_t stored_of(const object_record& object) {
  return object.copies.empty() ? 0 : object.contents->stored_size;
}

} // namespace

void collector::collect(object_record& object) {
  if (object.step != 0)
    job_.steps.hand_to_journal(object);
  if (!object.retained || object.placeholder)
    return erase(object);
  job_.objects.make_dormant(object);
  job_.copies.shed(object);
  changed_ = true;
  new_bytes_ += heap_of(object) + stored_of(object) +
                (object.lineage && object.lineage->recipe ? heap_of(*object.lineage->recipe) : 0);
}

void collector::erase(object_record& object) {
  job_.copies.forget(object);
  if (object.maker_kind == task_kind::supervise)
    job_.actors.supervisors.forget(object.id);
  if (object.actor)
    job_.actors.logs.forget(*object.actor);
  job_.objects.erase(object);
  changed_ = true;
}

void collector::find_orphans() {
  auto& objects = job_.objects;
  if (!objects.has_new_orphans || job_.now - last_search_ < pause_between_passes())
    return;
  objects.has_new_orphans = false;
  last_search_ = job_.now;
  for (const auto& [id, object] : objects.all()) {
    if (!object->is_orphan())
      continue;
    object->holders.for_each(
        [&, news = protocol::orphaned{id}](node_index node) { job_.nodes[node].out.add(news); });
    changed_ = changed_ || object->retained;
    objects.touch(*object);
    objects.note_if_unused(*object);
  }
}

instant::duration collector::pause_between_passes() const {
  return std::chrono::microseconds(5) * job_.objects.all().size();
}

bool collector::is_heavy() const {
  const auto enough = std::min<std::uint64_t>(job_.settings.lineage_bytes / 4, 64 * limits::mib);
  return new_bytes_ >
         std::max({enough, old_bytes_ / 2, job_.objects.all().size() * sizeof(object_record)});
}

bool collector::is_due() const {
  return changed_ && (job_.objects.dormant_count() > 0 || job_.objects.has_idle_builtins) &&
         job_.now - last_sweep_ >= pause_between_passes();
}

/// Marks what `root` may need, and weighs the part of that which nothing before it has marked.
collector::weight collector::trace(object_record& root) {
  weight found;
  std::vector<object_record*> reached;
  const auto mark = [&](object_id id) {
    if (auto* object = job_.objects.find(id);
        object != nullptr && !std::exchange(object->retained, true) && object->dormant)
      reached.push_back(object);
  };
  const auto mark_all = [&](const auto& ids) { std::ranges::for_each(ids, mark); };
  const auto mark_task = [&](task_record* task) {
    if (task == nullptr || std::exchange(task->traced, sweeps_) == sweeps_)
      return false;
    for_each_held(task->spec, mark);
    if (task->steps)
      mark_all(task->steps->retained());
    return true;
  };
  for (auto* next = &root;; next = reached.back(), reached.pop_back()) {
    if (next->task && next->task->steps)
      mark_all(next->task->steps->retained());
    if (next->lineage) {
      mark(next->lineage->actor);
      if (mark_task(next->lineage->recipe.get()) && next->dormant)
        found.heap += heap_of(*next->lineage->recipe);
    }
    if (next->actor) {
      for (const auto& each : next->actor->log) {
        mark_all(each.needs);
        if (each.steps)
          mark_all(each.steps->retained());
      }
      found.heap += next->dormant ? sizeof(actor_record) + next->actor->log.weight() : 0;
    }
    if (next->dormant) {
      mark_all(next->contents->contains);
      job_.copies.shed(*next);
      found.heap += heap_of(*next);
      found.stored += stored_of(*next);
    }
    if (reached.empty())
      return found;
  }
}

void collector::sweep() {
  changed_ = job_.objects.has_idle_builtins = false;
  ++sweeps_;
  // It looks at far more than it changes.
  const bool touched_all = std::exchange(job_.objects.touches_all, false);
  std::vector<object_record*> running;
  if (job_.objects.main)
    running.push_back(job_.objects.main.get());
  std::vector<object_record*> rebuildable;
  std::vector<object_record*> dormant;
  for (const auto& [id, object] : job_.objects.all()) {
    if (std::exchange(object->retained, false) && object->needs_a_reader())
      job_.objects.maybe_unused.push_back(id);
    if (object->actor && object->actor->death())
      job_.actors.logs.trim(*object->actor);
    if (object->dormant)
      dormant.push_back(object.get());
    else if (object->can_be_rebuilt())
      rebuildable.push_back(object.get());
    else if (object->actor || (object->task && object->task->steps))
      running.push_back(object.get());
  }
  // What running tasks and actors keep has limits of its own, and no copy would free it.
  std::uint64_t running_bytes = 0;
  for (auto* each : running) {
    const auto own = trace(*each);
    running_bytes += own.heap + own.stored;
  }
  weight all;
  std::uint64_t rebuildable_bytes = 0;
  std::vector<weight> weights;
  weights.reserve(rebuildable.size());
  for (auto* each : rebuildable) {
    const auto& own = weights.emplace_back(trace(*each));
    all.heap += own.heap;
    all.stored += own.stored;
    rebuildable_bytes += each->contents->stored_size;
  }
  for (auto* each : dormant)
    if (!each->retained)
      erase(*each);
  // Copying costs room too, so old copies may take as much as the objects that they stand behind.
  const bool heavy_heap = all.heap > job_.settings.lineage_bytes;
  const bool heavy_store = all.stored > std::max(job_.settings.lineage_bytes, rebuildable_bytes);
  for (std::size_t i = 0; i < rebuildable.size(); ++i) {
    const bool to_blame = (heavy_heap && weights[i].heap * 2 * rebuildable.size() >= all.heap) ||
                          (heavy_store && weights[i].stored * 2 * rebuildable.size() >= all.stored);
    if (to_blame && !rebuildable[i]->lost())
      job_.copies.replicate(*rebuildable[i]);
  }

  job_.objects.touches_all = touched_all;
  last_sweep_ = job_.now;
  old_bytes_ = running_bytes + all.heap + all.stored;
  new_bytes_ = 0;
}

} // namespace troupe::lineage
