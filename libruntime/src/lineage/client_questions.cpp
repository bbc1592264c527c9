#include "lineage/client_questions.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/job_restorer.hpp"

namespace troupe::lineage {

using namespace protocol;

void client_questions::on(node_index from, event_logged&& record) {
  job_.history.event(job_.nodes.name_of(from), record);
  if (!job_.events.add(job_.settings.disk, record))
    job_.warn_sparingly("the job's events have passed the limit of " +
                        format_size(limits::events_bytes) + ", so the oldest are dropped");
}

std::vector<event_logged> client_questions::answer_to(const q::events& asked) try {
  return job_.events.read(asked.key, asked.skip);
} catch (const paged_log::damaged& problem) {
  job_.warn(std::string("the job's events cannot all be read: ") + problem.what());
  return {};
}

void client_questions::on(node_index, start_steps&& record) {
  // A resumed job has them already.
  if (!job_.start_steps.empty()) {
    const auto gist = [this](const start_step& each) {
      return std::pair(each.function, job_.objects.find_or_lost(each.inputs.back()).digest);
    };
    if (!std::ranges::equal(job_.start_steps, record.steps, {}, gist, gist))
      job_.refuse_to_resume(
          "was rerun, and this time gave other values to `share` or `on_worker_start`");
    return;
  }
  job_.start_steps = std::move(record.steps);
  for (const auto& each : job_.start_steps)
    for (const auto id : each.inputs)
      job_.objects.pin(id);
}

std::uint64_t client_questions::answer_to(q::open_record) {
  auto image = std::move(*job_.settings.resumes.value().image);
  restore_job(job_, image);
  job_.record.emplace(job_, job_.slot_refs, image);
  return image.job.last_step;
}

void client_questions::answer_later(const requester<gang_news>& by, const q::gang_board& asked) {
  const auto reply = [this, by, news = job_.slot_refs.tell_board(asked.gang, asked.note)] {
    job_.nodes.reply(by, news);
  };
  asked.note.verb == gang_verb::save ? job_.gate.after_commit(reply) : reply();
}

bool client_questions::answer_to(q::release_slots asked) {
  job_.slots.release(asked.id);
  return true;
}

bool client_questions::answer_to(q::reconstruct asked) {
  if (auto* object = job_.objects.find(asked.id); object != nullptr && object->lost())
    job_.copies.request_rebuild(*object);
  job_.propagate();
  const auto* object = job_.objects.find(asked.id);
  return object != nullptr && object->rebuilding();
}

void client_questions::answer_later(const requester<found_actor>& by, q::find_actor asked) {
  const auto& names = job_.actors.lives.names;
  const auto named = names.find(asked.name);
  const auto* owner = named != names.end() ? job_.objects.at(named->second).actor.get() : nullptr;
  // One that has exited keeps its name from others only until its destructor has run.
  if (owner != nullptr &&
      (asked.own_only || !owner->exiting || owner->plan().restarts == restart::permanent))
    job_.nodes.reply(by, {named->second, owner->origin.function});
  else if (job_.settings.has_head && !asked.own_only)
    job_.requests.find(by, std::move(asked.name));
  else
    job_.nodes.reply(by, {});
}

void client_questions::answer_later(const requester<kill_result>& by, q::kill_workers asked) {
  const auto kill = [this, by](object_id target) {
    job_.rounds.kill(target, false, [this, by, target](int count) {
      job_.nodes.reply(by, {count, target != object_id{} && count == 0});
    });
  };
  // Only a worker knows whether it has started a task, or has it in its queue.
  job_.rounds.survey([this, by, kill, id = asked.id](const survey_result& found) mutable {
    if (id == object_id{})
      return kill(id);
    const auto* object = job_.objects.find(id);
    while (const auto* inner =
               object != nullptr && object->task ? job_.builtins.work_behind(*object) : nullptr)
      id = (object = inner)->id;
    if (object == nullptr || object->has_ended() || object->maker_kind == task_kind::builtin ||
        (object->task && is_durable(object->task->spec.actor)))
      return job_.nodes.reply(by, {});
    if (object->actor ? object->task || object->actor->phase() != actor_phase::serving
                      : !found.started.contains(id))
      return job_.nodes.reply(by, {.too_early = true});
    kill(!object->actor && is_call(object->task->spec.kind) ? object->task->spec.actor : id);
  });
}

void client_questions::answer_later(const requester<bool>& by, q::close_job asked) {
  closer_ = by;
  if (const auto& main = job_.objects.main) {
    const auto left = inspector(job_).unfinished();
    if (asked.is_abrupt)
      return leave_for_later("is ended by an exception");
    if (asked.steps < main->task->cursor.high)
      return leave_for_later(fmt::format("ends after {} of the {} steps that main had taken before",
                                         asked.steps, main->task->cursor.high));
    if (std::ranges::count(left, task_kind::function, &task_spec::kind) > 0)
      return leave_for_later("ends with unfinished tasks");
  }
  job_.builtins.calls.stop_clocks();
  job_.propagate();
  last_calls_.emplace(job_);
}

void client_questions::leave_for_later(const std::string& why) {
  const auto& own = job_.settings.resumes.value();
  job_.warn(fmt::format("job {0} {1}, so its record stays{2}. Run it again to resume, or remove "
                        "that with `troupe discard {0}`",
                        own.name, why, own.is_submitted ? " unless it exits with 0" : ""));
  job_.gate.after_commit([this, by = std::exchange(closer_, {}).value()] {
    job_.gate.is_shut = true;
    job_.rounds.kill({}, false, [this, by](int) {
      job_.history.publish();
      job_.nodes.reply(by, false);
    });
  });
}

void client_questions::answer_later(const requester<value_ptr>& by, const q::begin_once& asked) {
  auto step = job_.steps.begin(asked.at.parent, asked.at.step);
  const auto earlier = job_.steps.match_once(step, asked);
  job_.work.end_step(step);
  if (earlier)
    return job_.nodes.reply(by, earlier);
  store_outcome(asked.at, asked.unknown, [this, by] { job_.nodes.reply(by, nullptr); });
}

void client_questions::answer_later(const requester<bool>& by, const q::end_once& asked) {
  job_.objects.replace(job_.objects.at(asked.id), asked.outcome);
  store_outcome(asked.at, asked.outcome, [this, by] { job_.nodes.reply(by, true); });
}

void client_questions::store_outcome(const provenance& at, const value_ptr& outcome,
                                     std::function<void()> action) {
  auto& durable = job_.durable;
  if (!durable.hosts_any())
    return job_.gate.after_commit(std::move(action));
  durable.observed({at.parent, at.step, at.digest, codec::encode(outcome)});
  if (durable.covers(at.parent))
    return durable.commit(at.parent, std::move(action));
  const auto root = durable.root_of(at.parent);
  durable.before_effect(root, root != at.parent, std::move(action));
}

void client_questions::answer_later(const requester<bool>& by, q::commit asked) {
  job_.steps.note_effect(asked.leaver, asked.steps);
  job_.durable.commit(asked.durable, [this, by] {
    job_.gate.after_commit([this, by] { job_.nodes.reply(by, true); });
  });
}

void client_questions::advance_shutdown() {
  using enum job_shutdown::progress;
  if (closer_ && !job_.shutdown) {
    if (!last_calls_.value().are_over())
      return;
    if (job_.gate.is_resumable && !inspector(job_).unfinished().empty())
      return leave_for_later("ends with unfinished calls");
    job_.shutdown.emplace(job_);
    job_.propagate();
  }
  auto progress = waiting;
  while (closer_ && (progress = job_.shutdown->advance()) == began_wave)
    job_.propagate();
  if (progress != done)
    return;
  job_.durable.is_closed = true;
  job_.rounds.kill({}, true, [this, by = *std::exchange(closer_, {})](int) {
    job_.history.publish();
    job_.gate.after_commit([this, by] {
      job_.gate.is_shut = true;
      job_.requests.hand_over([this, by] { job_.nodes.reply(by, true); });
    });
  });
}

} // namespace troupe::lineage
