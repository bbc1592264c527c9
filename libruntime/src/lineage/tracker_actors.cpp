// An actor's life, which may span many incarnations.
#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

failure tracker::about(const actor_record& actor, failure cause) {
  if (cause.function == no_function && cause.kind == failure_kind::actor_died) {
    cause.subject = task_kind::construct;
    cause.function = actor.origin.function;
    cause.name = settings_of(actor.origin).name;
  }
  return cause;
}

object_record* tracker::actor_on(node_index node, actor_id id) const {
  auto* object = find(id);
  return object != nullptr && object->actor && object->actor->node == node ? object : nullptr;
}

void tracker::create_actor(object_record& object) {
  object.actor = std::make_unique<actor_record>();
  auto& actor = *object.actor;
  // Actors are often made by the thousand, with the same options.
  if (auto& settings = object.task->spec.settings;
      settings && last_actor_settings_ && *settings == *last_actor_settings_)
    settings = last_actor_settings_;
  else
    last_actor_settings_ = settings;
  actor.origin = object.task->spec;
  actor.number = ++actors_made_;
  history_.member_for(actor.origin);
  const auto& plan = actor.plan();
  if (plan.state == recover::state)
    open_log(actor);
  else if (plan.state == recover::fresh)
    object.task->for_each_held([&](object_id id) { pin(id); });
  if (!plan.detached)
    warn_if_unrecoverable(actor.origin);
  if (!join_supervisor(object))
    return;
  if (const auto& name = settings_of(actor.origin).name; !name.empty() && !plan.detached) {
    if (!names_.emplace(name, object.id).second) {
      end_actor(object, failed_value(actor.death_by("has a name in use")), exit_kind::obeyed);
      return; // `spawn` throws.
    }
    ++object.pins;
  }
  schedule(object);
}

void tracker::warn_if_unrecoverable(const task_spec& constructor) {
  if (!settings_of(constructor).plan.by_default)
    return;
  if (const auto [type, fresh] = unrecoverable_types_.insert(function_name(constructor.function));
      fresh)
    warn(fmt::format("actor {} cannot be serialised, so it dies with its process; give it "
                     "a serialize method, or set actor_options::recover",
                     *type));
}

void tracker::place_actor(object_record& object, node_index node) {
  auto& actor = *object.actor;
  actor.node = node;
  if (needs_devices(settings_of(actor.origin).needs))
    actor.reserved_on = nodes_[node].link;
  assign_constructor(node, object);
  // The first time there is nothing to replay, so calls can queue behind the constructor.
  if (actor.restarts == 0 && !actor.death) {
    actor.phase = actor_phase::serving;
    send_calls(actor);
  }
}

void tracker::unplace_actor(actor_record& actor) {
  if (const auto node = std::exchange(actor.node, std::nullopt))
    nodes_.vacate(*node, settings_of(actor.origin));
}

void tracker::end_reservation(actor_record& actor) {
  if (const auto link = std::exchange(actor.reserved_on, std::nullopt))
    if (const auto node = nodes_.index_of(*link))
      nodes_[*node].out.add(unreserve{actor.origin.id});
}

bool tracker::is_awaited(const object_record& object) const {
  const auto& actor = *object.actor;
  return !object.contents || actor.replay.errand || !actor.admitted.empty() || actor.last_words ||
         (is_kept(object.id) && kept_->unsaved);
}

void tracker::constructed(object_record& object, value_ptr result) {
  auto& actor = *object.actor;
  if (is_kept(object.id) && actor.log.empty()) {
    kept_->unsaved = false;
    kept_->newly_serving = true;
  }
  if (!std::exchange(actor.constructed, true))
    actor.progress.reached = actor.next_step = actor.progress.high;
  if (object.contents)
    retire_task(object, result, false);
  else
    settle(object, std::move(result));
  send_calls(actor);
  if (actor.phase == actor_phase::serving)
    record_serving(actor);
  if (actor.phase != actor_phase::starting || actor.leaving)
    return end_if_drained(object);
  if (actor.log.empty())
    serve(object);
  else
    feed_replay(object);
}

void tracker::serve(object_record& object) {
  auto& actor = *object.actor;
  actor.phase = actor_phase::serving;
  record_serving(actor);
  actor.progress.reached = actor.next_step;
  if (actor.next_step == actor.progress.high)
    unpin_all(actor.progress);
  if (is_kept(object.id))
    kept_->newly_serving = true;
  to_supervisors_.add(child_started{actor.family()});
  send_calls(actor);
  note_if_unused(object);
  end_if_drained(object);
}

void tracker::leave(object_record& object, parting manner) {
  auto& actor = *object.actor;
  actor.leaving = true;
  if (!actor.node)
    return incarnation_ended(object, {object.id, ending::retired, {}});
  // The destructor of a state that is only half rebuilt must have no effect.
  const bool moves = actor.moving = manner == parting::moving;
  const bool muted = moves || manner == parting::muted || actor.phase != actor_phase::serving;
  nodes_[*actor.node].out.add(
      retire_actor{object.id, muted, !moves && (muted || manner == parting::hurried), moves});
}

void tracker::end_actor(object_record& object, const value_ptr& death, exit_kind how,
                        bool excused) {
  auto& actor = *object.actor;
  actor.death = death;
  history_.member_ended(object.id);
  actor.phase = actor_phase::gone;
  if (is_kept(object.id))
    kept_actor_ended(actor);
  const auto named = names_.find(settings_of(actor.origin).name);
  const bool was_named = named != names_.end() && named->second == object.id;
  if (was_named) {
    names_.erase(named);
    unpin(object.id);
  }
  if (actor.plan().state == recover::fresh)
    for (const auto* ids : {&actor.origin.inputs, &actor.origin.contains})
      for (const auto id : *ids)
        unpin(id);
  if (!object.contents) {
    settle(object, actor.death);
    // A supervisor has logged why, or it was asked for.
    object.unread = object.unread && how != exit_kind::obeyed;
    // Whoever looks for its name learns only that there is no such actor.
    if (was_named)
      report_unread(object);
  }
  fail_calls(object);
  report_exit(actor, how, failure_in(*actor.death), excused);
  restart_actor(object);
}

} // namespace troupe::lineage
