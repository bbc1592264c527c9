// Recovery that needs GPUs or custom resources which actors hold.
#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

/// A rebuild can borrow from an actor that recovers its state, by restarting that actor behind it.
void tracker::on(node_index from, crowded_out&& record) {
  auto* object = task_on(from, record.id);
  if (object == nullptr)
    return;
  auto& since = object->task->more().crowded_since;
  const bool is_rebuild = !object->actor || object->actor->replay.errand;
  for (const auto id : record.holders) {
    auto* holder = find(id);
    if (holder == nullptr || !holder->actor)
      continue;
    auto& actor = *holder->actor;
    if ((actor.leaving && !actor.moving) || actor.node != from ||
        (actor.replay.errand && !is_rebuild))
      return since.reset();
    if (is_rebuild && !actor.replay.errand && !actor.log.empty() && actor.log.restart_point()) {
      since.reset();
      return leave(*holder, parting::muted);
    }
  }
  if (!since || (object->actor && !is_awaited(*object)))
    since = now_;
  if (now_ - *since < limits::placement_wait)
    return;
  since.reset();
  const auto& spec = object->task->spec;
  const auto cause = failure_of(
      spec, failure_kind::unschedulable,
      fmt::format("needs {} to recover, but other actors have held them on node {} for {} s",
                  describe(settings_of(spec).needs), nodes_[from].about.name,
                  limits::placement_wait.count()));
  if (object->actor)
    abandon_run(*object, cause);
  else
    abort(*object, cause);
}

} // namespace troupe::lineage
