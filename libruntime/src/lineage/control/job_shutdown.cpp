#include "lineage/control/job_shutdown.hpp"

#include <fmt/core.h>

#include "lineage/control/work_router.hpp"
#include "lineage/inspection/inspector.hpp"

namespace troupe::lineage {

using namespace protocol;

job_shutdown::job_shutdown(actor_layer& job) : job_(job) {
  job.objects.report_last_unread();
  if (const auto unfinished = inspector(job).describe_unfinished(); !unfinished.empty())
    job.warn(unfinished);
  job.history.publish();
  // As in one process, the newest goes first, and an actor before those that it has spawned. So a
  // destructor finds alive the actors that it was given, and its own.
  std::map<std::pair<int, std::uint64_t>, const actor_record*> in_order;
  std::vector<task_id> tasks;
  for (const auto& [id, object] : job.objects.all()) {
    // Durable actors serve the destructors of the rest, and what they have under way is stored.
    const auto* spec = object->actor  ? &object->actor->origin
                       : object->task ? &object->task->spec
                                      : nullptr;
    if (spec == nullptr || spec->root != object_id{} || settings_of(*spec).plan.durable)
      continue;
    if (object->is_live_actor()) {
      int depth = 0;
      for (auto* up = object.get(); up != nullptr && up->actor; ++depth)
        up = job.objects.find(up->actor->origin.parent);
      in_order[{-depth, object->actor->number}] = object->actor.get();
    } else if (spec->kind == task_kind::function) {
      tasks.push_back(id);
    }
  }
  if (in_order.empty())
    return;
  for (const auto& [place, actor] : in_order)
    (actor->leaving() ? awaited_ : actors_).push_back(actor->origin.id);
  for (const auto id : tasks)
    if (auto* object = job.objects.find_unfinished(id))
      work_router(job).abort(
          *object, failure_of(object->task->spec, failure_kind::cancelled, "ended with its job"));
}

void job_shutdown::note_call(const task_spec& spec) {
  const auto* parent = job_.objects.find(spec.parent);
  if (parent == nullptr || !parent->actor || !parent->actor->leaving())
    return;
  awaited_.push_back(spec.id);
  if (const auto& callee = job_.objects.at(spec.actor).actor;
      spec.kind == task_kind::call && callee && callee->pending_death)
    job_.warn_sparingly(
        fmt::format("{} has called {} as it ended, but that actor had ended before it",
                    subject_of(parent->actor->origin), subject_of(spec)));
}

job_shutdown::progress job_shutdown::advance() {
  // How long a slow destructor holds up the next wave.
  constexpr std::chrono::seconds wave_patience{2};
  const auto has_ended = [this](object_id id) {
    const auto* object = job_.objects.find(id);
    return object == nullptr || object->has_ended();
  };
  while (!awaited_.empty() && has_ended(awaited_.back()))
    awaited_.pop_back();
  const auto spent = job_.now - began_;
  if (spent >= limits::job_end && !awaited_.empty())
    job_.outside.warn(fmt::format("the job ends with destructors that have not finished in {} s",
                                  limits::job_end.count()));
  if (spent >= limits::job_end || (actors_.empty() && awaited_.empty()))
    return progress::done;
  if (actors_.empty() ||
      (!awaited_.empty() && spent < limits::job_end / 2 && job_.now - wave_began_ < wave_patience))
    return progress::waiting;
  wave_began_ = job_.now;
  end_wave();
  return progress::began_wave;
}

/// A wave stops short of any actor that a member of the wave was given or spawned, and so may call.
void job_shutdown::end_wave() {
  // A wave takes one in so many of those that are left, so the oldest end one at a time.
  constexpr std::size_t wave_share = 32;
  std::set<object_id> given;
  std::set<object_id> ending;
  for (auto left = actors_.size() / wave_share + 1; left > 0; --left) {
    const auto id = actors_.back();
    if (auto* object = job_.objects.find(id); object != nullptr && object->is_live_actor()) {
      auto& actor = *object->actor;
      if (given.contains(id) || ending.contains(actor.origin.parent))
        return;
      given.insert(actor.origin.contains.begin(), actor.origin.contains.end());
      ending.insert(id);
      if (!actor.pending_death) {
        actor.pending_death = failed_value(actor.death_by("has ended with its job"));
        if (!actor.leaving())
          job_.actors.lives.end_actor_now(*object, actor.pending_death, shutdown_mode::graceful);
      }
    }
    awaited_.push_back(id);
    actors_.pop_back();
  }
}

} // namespace troupe::lineage
