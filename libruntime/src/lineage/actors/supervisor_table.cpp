#include "lineage/actors/supervisor_table.hpp"

namespace troupe::lineage {

using namespace protocol;

void supervisor_table::create(object_record& object) {
  restore(object, {object.task->spec, ++last_number});
  job_.tasks.end(object, carried_value());
}

void supervisor_table::restore(object_record& object, const stored_supervisor& stored) {
  records_[object.id] = {stored, {}};
  if (stored.end)
    return;
  const auto& spec = stored.origin;
  const auto rules = codec::decode<supervisor_rules>(spec.arguments);
  out.add(supervisor_made{family_of(spec), rules, settings_of(spec).name});
  if (auto* shown = job_.history.member_for(spec)) {
    shown->spread = rules.spread;
    shown->state = history::member_state::alive;
  }
  ++object.pins;
}

void supervisor_table::stop(object_record& call) {
  const auto id = call.task->spec.actor;
  if (records_.at(id).end)
    return calls_.end(call, carried_value());
  records_.at(id).stops.push_back(call.id);
  out.add(child_order{id, command::drain, {failure_kind::actor_died, "has been stopped"}});
}

void supervisor_table::on(supervisor_ended&& record) {
  const auto found = records_.find(record.id);
  if (found == records_.end() || found->second.end)
    return;
  found->second.end = failed_value(record.cause);
  job_.history.member_ended(record.id);
  for (const auto id : std::exchange(found->second.stops, {}))
    if (auto* call = job_.objects.find_unfinished(id))
      calls_.end(*call, carried_value());
  job_.objects.unpin(record.id);
}

std::optional<std::string> supervisor_table::end_of(actor_id id) const {
  if (const auto found = records_.find(id); found != records_.end())
    return found->second.end ? std::optional(headline(failure_in(*found->second.end)))
                             : std::nullopt;
  return id == actor_id{} ? std::nullopt : std::optional<std::string>("its supervisor has ended");
}

void supervisor_table::add_child(object_record& object) {
  const auto supervisor = object.actor->plan().supervisor;
  if (supervisor == actor_id{})
    return;
  ++object.pins;
  if (!end_of(supervisor))
    out.add(child_added{family_of(object.actor->origin)});
}

void supervisor_table::report_exit(actor_record& actor, exit_kind how, const failure& cause,
                                   bool excused) {
  const bool supervised = actor.plan().supervisor != actor_id{};
  const bool gone = actor.death() != nullptr;
  actor.halting = false;
  actor.failures += how == exit_kind::failed ? 1 : 0;
  if (gone && supervised)
    job_.objects.unpin(actor.origin.id);
  if (gone && !supervised && !actor.known_to_root)
    return;
  actor.known_to_root = true;
  out.add(child_exited{family_of(actor.origin), how, cause, gone, excused,
                       std::exchange(actor.progressed, false)});
}

void supervisor_table::report_suspension(const actor_record& actor) {
  const auto who = actor.death() ? family{.child = actor.origin.id} : family_of(actor.origin);
  out.add(child_exited{who, exit_kind::suspended});
}

} // namespace troupe::lineage
