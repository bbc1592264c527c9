// A job's normal end. Its actors are destroyed while the rest of the job still serves them, and
// then its workers exit.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

void tracker::close(const asker& by) {
  propagate();
  for (const auto& [id, object] : objects_)
    report_unread(*object);
  report_unfinished();
  history_.publish();
  closing_.emplace(job_closing{.by = by, .began = now_, .wave_began = now_});
  std::vector<std::pair<std::int64_t, const actor_record*>> actors;
  std::vector<task_id> tasks;
  for (const auto& [id, object] : objects_) {
    if (object->actor && !object->actor->death)
      actors.emplace_back(0, object->actor.get());
    else if (object->task && object->task->spec.kind == task_kind::function)
      tasks.push_back(id);
  }
  if (actors.empty())
    return;
  // As in one process, the newest goes first, and an actor before those that it has spawned. So a
  // destructor finds alive the actors that it was given, and its own.
  for (auto& [depth, actor] : actors)
    for (auto* up = find(actor->origin.parent); up != nullptr && up->actor;
         up = find(up->actor->origin.parent))
      ++depth;
  std::sort(actors.begin(), actors.end(), [](const auto& a, const auto& b) {
    return std::pair(-a.first, a.second->number) < std::pair(-b.first, b.second->number);
  });
  for (const auto& [depth, actor] : actors)
    (actor->leaving ? closing_->awaited : closing_->actors).push_back(actor->origin.id);
  for (const auto id : tasks)
    if (auto* object = find(id); object != nullptr && object->task)
      abort(*object, failure_of(object->task->spec, failure_kind::cancelled, "ended with its job"));
}

void tracker::await_at_close(const task_spec& spec) {
  const auto* parent = find(spec.parent);
  if (parent == nullptr || !parent->actor || !parent->actor->leaving)
    return;
  closing_->awaited.push_back(spec.id);
  if (const auto* callee = find(spec.actor);
      spec.kind == task_kind::call && callee != nullptr && callee->actor && callee->actor->fate)
    warn_sparingly(fmt::format("{} has called {} as it ended, but that actor had ended before it",
                               subject_of(parent->actor->origin), subject_of(spec)));
}

void tracker::go_on_closing() {
  auto& state = *closing_;
  const auto has_ended = [this](object_id id) {
    const auto* object = find(id);
    return object == nullptr || (object->actor ? object->actor->death != nullptr : !object->task);
  };
  while (!state.dismissing) {
    while (!state.awaited.empty() && has_ended(state.awaited.back()))
      state.awaited.pop_back();
    const auto spent = now_ - state.began;
    const bool hurried = spent >= limits::job_end / 2;
    if (state.actors.empty() || spent >= limits::job_end) {
      if (!state.awaited.empty() && spent < limits::job_end)
        return;
      if (!state.awaited.empty())
        outside_.warn(fmt::format("the job ends with destructors that have not finished in {} s",
                                  limits::job_end.count()));
      state.dismissing = true;
      return order_kills(state.by, {}, true);
    }
    if (!state.awaited.empty() && !hurried && now_ - state.wave_began < job_closing::wave_patience)
      return;
    state.wave_began = now_;
    end_wave();
    propagate();
  }
}

/// It stops short of any actor that one of its own was given or spawned, and may call as it ends.
void tracker::end_wave() {
  auto& waiting = closing_->actors;
  std::set<object_id> given;
  std::set<object_id> ending;
  for (auto left = waiting.size() / job_closing::wave_share + 1; left > 0; --left) {
    const auto id = waiting.back();
    auto* object = find(id);
    if (object != nullptr && !object->actor->death) {
      const auto& origin = object->actor->origin;
      if (given.contains(id) || ending.contains(origin.parent))
        return;
      given.insert(origin.contains.begin(), origin.contains.end());
      ending.insert(id);
      end_with_job(*object);
    }
    closing_->awaited.push_back(id);
    waiting.pop_back();
  }
}

void tracker::end_with_job(object_record& object) {
  auto& actor = *object.actor;
  if (actor.fate)
    return;
  actor.fate = failed_value(actor.death_by("has ended with its job"));
  if (actor.phase == actor_phase::down)
    end_actor(object, actor.fate, exit_kind::obeyed);
  else if (!actor.leaving)
    leave(object, parting::calm);
}

void tracker::finish_closing(const asker& by) {
  history_.publish();
  head_.was_used() ? after_echo(true, [this, by] { reply(by, true); }) : reply(by, true);
}

} // namespace troupe::lineage
