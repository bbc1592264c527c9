#include "lineage/job_restorer.hpp"

#include <fmt/core.h>

namespace troupe::lineage {
namespace {

using namespace protocol;

class job_restorer {
public:
  job_restorer(job_state& job, const record_image& image) : job_(job), image_(image) {
    for (const auto& [id, each] : image.objects) {
      if (each.task)
        work_.push_back(&each);
      if (each.actor || each.supervisor)
        members_.push_back(&each);
    }
    std::ranges::sort(work_, {}, [](const stored_object* each) { return each->task->serial; });
    std::ranges::sort(members_, {}, number_of);
  }

  void run() {
    restore_main();
    for (const auto& [id, each] : image_.objects)
      restore_record(each);
    for (const auto& [id, each] : image_.objects)
      restore_value(each);
    for (const auto* each : members_)
      restore_member(*each);
    for (const auto* each : work_)
      restore_work(*each);
    for (const auto& [id, each] : image_.objects)
      connect(each);
    restore_job_wide();

    // Nothing is left to restore, so from here on work may fail, and end other work.
    for (const auto* each : work_)
      if (!is_queued_call(*each->task))
        restart_work(*each);
    for (const auto* each : members_)
      if (each->actor && !each->actor->death)
        restart_actor(*each);
  }

private:
  static std::uint64_t number_of(const stored_object* member) {
    return member->actor ? member->actor->number : member->supervisor->number;
  }

  /// Whether it has its place in the order of one of this job's actors.
  static bool is_queued_call(const stored_work& task) {
    return is_call(task.spec.kind) && !is_durable(task.spec.actor) &&
           (task.stage == work_stage::admitted || task.stage == work_stage::sent);
  }

  std::shared_ptr<journal> journal_from(const stored_journal& stored, object_id taker) const {
    const auto made = std::make_shared<journal>();
    made->restore(job_.settings.disk, stored);
    made->taker = taker;
    return made;
  }

  std::shared_ptr<task_record> task_from(const stored_work& stored) const {
    auto made = make_pooled<task_record>();
    made->spec = stored.spec;
    made->cursor = {
        .high = stored.last_step, .reached = stored.first_step, .diverged = stored.diverged};
    made->repeated = stored.repeated;
    made->attempt = stored.stage == work_stage::sent ? 1 : 0;
    if (stored.steps)
      made->steps = journal_from(*stored.steps, stored.spec.id);
    if (stored.first_step == 0 && !stored.abort_cause && !stored.unrepeatable &&
        stored.earlier_result == 0)
      return made;
    auto& more = made->more();
    more.first_step = stored.first_step;
    more.disowned = stored.disowned;
    more.abort_cause = stored.abort_cause;
    more.earlier_result = stored.earlier_result;
    if (stored.unrepeatable)
      more.unrepeatable = failure_in(*stored.unrepeatable);
    return made;
  }

  void restore_main() {
    auto& main = *(job_.objects.main = std::make_unique<object_record>());
    main.id = job_.settings.job;
    main.task = make_pooled<task_record>();
    main.task->cursor.high = image_.job.last_step;
    main.task->steps = journal_from(image_.job.steps, main.id);
    job_.objects.touches_all = true;
    job_.tasks.finished_count = image_.summary.finished;
  }

  void restore_record(const stored_object& stored) {
    auto& object = job_.objects.create(stored.id).first;
    object.maker_kind = stored.maker_kind;
    object.maker = stored.maker;
    object.digest = stored.digest;
    object.step = stored.step;
    object.readers = stored.readers;
    object.once = stored.once;
    object.passed_on = stored.passed_on;
    object.unwrapped = stored.unwrapped;
    object.is_read_by_main = stored.is_read_by_main;
    // The first sweep finds out.
    object.retained = true;
    // Nobody holds anything until `main` has caught up.
    ++object.pins;
    job_.objects.main->task->cursor.pinned.push_back(object.id);
  }

  void restore_value(const stored_object& stored) {
    if (!stored.contents)
      return;
    auto& object = job_.objects.at(stored.id);
    job_.objects.settle(object, stored.contents);
    object.unread = stored.unread;
    if (const auto copy = image_.copies.find(object.id); copy != image_.copies.end())
      job_.copies.add(job_.nodes.index_of(link_id::self).value(), object.id, copy->second);
    if (stored.stream)
      job_.builtins.restore(object.id, *stored.stream);
    if (stored.maker_kind == task_kind::allocate && stored.contents->kind == value_kind::carried)
      job_.slots.restore(object.id,
                         static_cast<int>(codec::decode<std::size_t>(stored.contents->bytes)));
  }

  void restore_member(const stored_object& member) {
    auto& object = job_.objects.at(member.id);
    auto& actors = job_.actors;
    actors.supervisors.last_number = number_of(&member);
    if (member.supervisor)
      return actors.supervisors.restore(object, *member.supervisor);
    const auto& stored = *member.actor;
    auto& actor = *(object.actor = std::make_unique<actor_record>());
    actor.origin = stored.origin;
    actor.number = stored.number;
    actor.cursor.high = stored.last_step;
    actor.next_step = stored.next_step;
    // Nobody is to be warned for the state of one that a thread has spawned, as for a data job.
    actor.constructed =
        stored.constructed && (actor.plan().state != recover::fresh || actor.origin.step != 0);
    actor.unsaveable = stored.unsaveable;
    if (stored.save_problem)
      actor.save_problem = std::make_unique<std::string>(*stored.save_problem);
    actors.logs.restore(actor, stored.log);
    if (stored.death)
      return actor.die(stored.death);
    job_.history.member_for(actor.origin);
    if (actor.plan().state == recover::fresh)
      for_each_held(actor.origin, [&](object_id id) { job_.objects.pin(id); });
    actors.supervisors.add_child(object);
    if (const auto& name = settings_of(actor.origin).name; !name.empty()) {
      actors.lives.names[name] = object.id;
      ++object.pins;
    }
  }

  void restore_work(const stored_object& unfinished) {
    const auto& stored = *unfinished.task;
    auto& task = job_.tasks.begin(job_.objects.at(unfinished.id), task_from(stored));
    const auto* parent = job_.objects.find_unfinished(task.spec.parent);
    if (stored.is_orphan)
      task.kin = ancestry::of_late_child();
    else if (parent != nullptr &&
             (task.spec.kind == task_kind::function || task.spec.kind == task_kind::allocate))
      task.kin = parent->task->kin.descend();
    if (!is_queued_call(stored))
      return;
    task.admit();
    task.again = stored.stage == work_stage::sent;
    auto& actor = *job_.objects.at(task.spec.actor).actor;
    // Only the first can have been under way.
    const bool is_first = unfinished.id == image_.objects.at(task.spec.actor).actor->first_call;
    is_first ? actor.admitted.push_front(unfinished.id) : actor.admitted.push_back(unfinished.id);
    actor.unsent += is_first && task.again ? 0 : 1;
  }

  /// Null if there is none.
  std::shared_ptr<task_record> task_with(task_id id) {
    if (const auto* running = job_.objects.find_unfinished(id))
      return running->task;
    const auto stored = image_.recipes.find(id);
    if (stored == image_.recipes.end())
      return nullptr;
    auto& made = recipes_[id];
    return made ? made : made = task_from(stored->second);
  }

  std::shared_ptr<journal> journal_for(const stored_object& child) {
    if (child.parent == job_.settings.job)
      return job_.objects.main->task->steps;
    if (auto* parent = job_.objects.find(child.parent); parent != nullptr && parent->actor) {
      const auto segment = parent->actor->log.of_step(child.step);
      return segment ? parent->actor->log[*segment].steps : nullptr;
    }
    const auto task = task_with(child.parent);
    return task ? task->steps : nullptr;
  }

  void connect(const stored_object& stored) {
    auto& object = job_.objects.at(stored.id);
    if (const auto& from = stored.lineage) {
      object.more().recipe = task_with(from->recipe);
      object.more().actor = from->actor;
      object.more().varies = from->varies;
      object.more().loss = from->loss;
      object.more().unreplicable = from->unreplicable;
    }
    if (const auto steps = stored.parent != object_id{} ? journal_for(stored) : nullptr) {
      object.parent = steps;
      steps->open += object.task && !object.once ? 1 : 0;
    }
  }

  void restore_job_wide() {
    job_.start_steps = image_.job.start_steps;
    for (const auto& each : job_.start_steps)
      for (const auto id : each.inputs)
        job_.objects.pin(id);
    for (const auto& volume : image_.job.events)
      for_each_entry<event_logged>(
          volume, [&](const event_logged& each) { job_.events.add(job_.settings.disk, each); });
    for (const auto& each : image_.job.gangs)
      job_.slot_refs.restore(each);
    job_.objects.has_new_orphans = true;
  }

  void restart_work(const stored_object& unfinished) {
    auto* const object = job_.objects.find_unfinished(unfinished.id);
    if (object == nullptr)
      return;
    const auto& stored = *unfinished.task;
    const auto& spec = stored.spec;
    const std::chrono::nanoseconds absence(job_.wall - image_.summary.time);
    if (spec.kind == task_kind::function)
      return job_.tasks.resume(*object);
    if (stored.due) {
      // A deadline is for the work, which has not gone on meanwhile.
      const auto since = spec.terms->does == builtin::forward ? image_.summary.time : job_.wall;
      job_.builtins.resume(*object, job_.now + std::chrono::nanoseconds(*stored.due - since),
                           stored.beats);
      if (stored.stage == work_stage::beating)
        job_.builtins.calls.await_beat(*object);
    } else if (is_durable(spec.actor) && stored.stage != work_stage::waiting &&
               stored.stage != work_stage::deferred &&
               absence > limits::absent_resumable_caller / 2) {
      job_.actors.calls.end(
          *object,
          failed_value(failure_of(spec, failure_kind::cluster_unreachable,
                                  fmt::format("was under way when its job stopped over {} days "
                                              "ago, and may or may not have taken effect",
                                              limits::absent_resumable_caller.count() / 2))));
    } else if (is_call(spec.kind) && stored.stage != work_stage::deferred) {
      job_.order_call(*object);
    } else {
      job_.start(*object);
    }
  }

  void restart_actor(const stored_object& member) {
    auto& object = job_.objects.at(member.id);
    auto& actor = *object.actor;
    const auto& stored = *member.actor;
    actor.drain_cause = stored.drain_cause;
    if (!stored.has_started) {
      auto constructor = make_pooled<task_record>();
      constructor->spec = actor.origin;
      job_.tasks.begin(object, std::move(constructor));
      return job_.actors.lives.schedule(object);
    }
    actor.pending_death = stored.pending_death;
    if (const auto why = job_.actors.supervisors.end_of(actor.plan().supervisor);
        why && !actor.pending_death)
      actor.pending_death = failed_value(actor.death_by("was stopped, as " + *why));
    if (stored.rollback_cause)
      actor.rollback = {stored.rollback_cause, stored.rollback_fails_call};
    actor.cursor.diverged = stored.diverged;
    actor.exiting = stored.exiting;
    job_.actors.lives.ended(object,
                            {object.id,
                             ending::node_lost,
                             {failure_kind::actor_died, "was lost with the job's last driver"}});
  }

  job_state& job_;
  const record_image& image_;
  /// Unfinished tasks and calls, and actors and supervisors, each in their order.
  std::vector<const stored_object*> work_;
  std::vector<const stored_object*> members_;
  id_map<std::shared_ptr<task_record>> recipes_;
};

} // namespace

void restore_job(job_state& job, const record_image& image) {
  job_restorer(job, image).run();
  if (auto& main = job.objects.main->task->cursor; main.high == 0)
    job.steps.unpin_all(main);
}

} // namespace troupe::lineage
