// The tracker's side of supervision: it reports on actors, and carries out orders.
#include <algorithm>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

void tracker::create_supervisor(object_record& object) {
  const auto& spec = object.task->spec;
  const auto& wishes = settings_of(spec);
  const auto rules = codec::decode<supervisor_rules>(spec.arguments);
  to_supervisors_.add(supervisor_made{
      {wishes.plan.supervisor, object.id, wishes.plan.restarts}, rules, wishes.name});
  if (auto* shown = history_.member_for(spec)) {
    shown->spread = rules.spread;
    shown->state = history::member_state::alive;
  }
  supervisors_[object.id];
  ++object.pins;
  settle(object, std::make_shared<value>());
}

void tracker::stop_supervisor(object_record& call, supervisor_record& supervisor) {
  if (supervisor.end)
    return settle(call, std::make_shared<value>());
  supervisor.stops.push_back(call.id);
  to_supervisors_.add(child_order{call.task->spec.actor,
                                  command::drain,
                                  {.kind = failure_kind::actor_died, .text = "has been stopped"}});
}

void tracker::on(node_index, supervisor_ended&& record) {
  const auto found = supervisors_.find(record.id);
  if (found == supervisors_.end() || found->second.end)
    return;
  found->second.end = std::move(record.cause);
  history_.member_ended(record.id);
  for (const auto id : std::exchange(found->second.stops, {}))
    if (auto* call = find(id); call != nullptr && call->task)
      settle(*call, std::make_shared<value>());
  unpin(record.id);
}

bool tracker::join_supervisor(object_record& object) {
  auto& actor = *object.actor;
  if (actor.plan().supervisor == actor_id{})
    return true;
  ++object.pins;
  const auto found = supervisors_.find(actor.plan().supervisor);
  if (found != supervisors_.end() && !found->second.end) {
    to_supervisors_.add(child_added{actor.family()});
    return true;
  }
  const auto why =
      found != supervisors_.end() ? headline(*found->second.end) : "its supervisor has ended";
  end_actor(object, failed_value(actor.death_by("was not started, as " + why)), exit_kind::obeyed);
  return false;
}

void tracker::report_exit(actor_record& actor, exit_kind how, const failure& cause, bool excused) {
  const bool supervised = actor.plan().supervisor != actor_id{};
  const bool gone = actor.death != nullptr;
  actor.halting = false;
  actor.failures += how == exit_kind::failed ? 1 : 0;
  if (gone && supervised)
    unpin(actor.origin.id);
  if (gone && !supervised && !actor.known_to_root)
    return;
  actor.known_to_root = true;
  to_supervisors_.add(child_exited{actor.family(), how, cause, gone, excused,
                                   std::exchange(actor.progressed, false)});
}

void tracker::on(node_index, child_order&& record) {
  auto* object = find(record.child);
  if (object == nullptr || !object->actor || object->actor->death)
    return;
  auto& actor = *object->actor;
  const bool down = actor.phase == actor_phase::down;
  // One that was added just as its supervisor ended has been told no more than that.
  if (const auto found = supervisors_.find(actor.plan().supervisor);
      found != supervisors_.end() && found->second.end)
    record.cause.text = "was stopped, as " + headline(*found->second.end);
  const auto cause = failed_value(about(actor, std::move(record.cause)));
  switch (record.what) {
  case command::start:
    return down ? restart_actor(*object) : void();
  case command::halt:
    // If it is down, the news of that has crossed this order, and is taken for the answer.
    actor.halting = !down;
    return down ? void() : leave(*object, parting::hurried);
  case command::end:
    actor.fate = cause;
    return down ? end_actor(*object, cause, exit_kind::obeyed) : leave(*object, parting::hurried);
  case command::drain:
    actor.last_words = cause;
    end_if_drained(*object);
    return down && !actor.death ? restart_actor(*object) : void();
  }
}

void tracker::on(node_index from, stop_ordered&& record) {
  on(from, child_order{record.actor,
                       command::end,
                       {.kind = failure_kind::actor_died, .text = "was stopped by `troupe stop`"}});
}

void tracker::end_if_drained(object_record& object) {
  auto& actor = *object.actor;
  if (!actor.last_words || actor.death || !actor.admitted.empty() || !actor.held.empty())
    return;
  if (actor.phase == actor_phase::down)
    return end_actor(object, actor.last_words, exit_kind::obeyed);
  if (actor.phase == actor_phase::serving && !object.task && !actor.leaving) {
    actor.fate = actor.last_words;
    leave(object, parting::calm);
  }
}

} // namespace troupe::lineage
