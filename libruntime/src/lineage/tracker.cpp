#include "lineage/tracker.hpp"

#include "lineage/control/drain.hpp"
#include "lineage/inspection/slow_waits.hpp"

namespace troupe::lineage {

using namespace protocol;

void tracker::on(node_index from, direct_call&& record) {
  const auto id = record.spec.id;
  auto* target = job_.objects.actor_on(from, record.spec.actor);
  invariant(target != nullptr && job_.objects.find(id) == nullptr,
            "a direct call is new, and its actor runs on that node");
  on(from, submitted{std::move(record.spec), true});
  job_.actors.calls.admit_direct(*target->actor, *job_.objects.at(id).task, record.behind);
}

void tracker::on(node_index from, submitted&& record) {
  auto step = job_.steps.begin(record.spec.parent, record.spec.step);
  auto [object, fresh] = job_.objects.create(record.spec.id);
  object.holders.insert(from);
  const auto digest = record.spec.root == record.spec.id ? lasting_digest(job_.code, record.spec)
                                                         : digest_of(record.spec);
  journal::entry known;
  if (fresh) {
    object.digest = digest;
    object.maker_kind = record.spec.kind;
    object.maker = record.spec.function;
    object.is_hosted =
        record.spec.root != object_id{} || job_.objects.is_hosted(record.spec.parent);
    // A call that was undone may have dropped it too, and the calls after that are no reruns.
    if (!record.repeats && job_.builtins.logs.needs_dropped(record.spec) && step.taker != nullptr &&
        (!step.taker->actor || step.taker->actor->rerunning))
      step_matcher::diverge(step, "went on with a stream or channel that it had dropped");
    known = step_matcher::match_child(step, object, record);
  } else if (digest != object.digest) {
    step_matcher::diverge(step, "submitted " + subject_of(record.spec) + " with other arguments");
  }
  const bool stray = step.taker != nullptr && step.cursor->diverged;
  job_.work.end_step(step);
  job_.objects.watch(from, object);
  if (known.result) {
    settle_from(std::move(known), object, std::move(record.spec));
  } else if (fresh) {
    auto made = make_pooled<task_record>();
    made->spec = std::move(record.spec);
    // The journal of `main` lacks only what has never run.
    made->repeated = record.repeats && !job_.objects.is_main(step.taker);
    made->kin = ancestry_of(made->spec, step.taker);
    job_.objects.has_new_orphans = job_.objects.has_new_orphans || made->kin.is_orphan();
    if (known.result_digest != 0)
      made->more().earlier_result = known.result_digest;
    auto& task = job_.tasks.begin(object, std::move(made));
    if (!record.placed)
      return start(object);
    if (is_call(task.spec.kind))
      return;
    task.place_on(from);
    job_.nodes.occupy(from, settings_of(task.spec));
    if (task.spec.kind == task_kind::construct)
      return job_.actors.create(object, from);
    if (stray)
      job_.tasks.disown(object);
  }
}

void tracker::settle_from(journal::entry&& known, object_record& object, task_spec&& spec) {
  job_.objects.settle(object, std::move(known.result));
  object.unread = false;
  if (known.result_digest == 0)
    return;
  // Others may have built on it.
  object.readers = 1;
  auto& recipe = *(object.more().recipe = make_pooled<task_record>());
  recipe.spec = std::move(spec);
  recipe.repeated = true;
  for_each_held(recipe.spec, [&](object_id id) { job_.objects.retain(id); });
}

/// Calls and actors outlive whoever made them, and so do the tasks of an actor.
ancestry tracker::ancestry_of(const task_spec& child, object_record* parent) const {
  if (child.kind != task_kind::allocate && (child.kind != task_kind::function || child.depth == 1))
    return {};
  parent = parent != nullptr ? parent : job_.objects.find(child.parent);
  if (parent != nullptr && parent->task && !parent->actor)
    return parent->task->kin.descend();
  return child.kind == task_kind::function ? ancestry::of_late_child() : ancestry();
}

void tracker::start(object_record& object) {
  const auto& spec = object.task->spec;
  if (spec.root == object_id{})
    return job_.start(object);
  object.task->is_held = true;
  if (job_.durable.take_step(object, spec.parent, spec.step))
    return;
  if (spec.root == spec.id || job_.host.is_abandoned(spec.root))
    return job_.durable.to_abort.push_back(spec.id);
  if (spec.kind != task_kind::function || settings_of(spec).retries > 0)
    return job_.start(object);
  job_.durable.before_effect(spec.root, true,
                             [this, id = spec.id] { job_.durable.to_start.push_back(id); });
}

void tracker::on(node_index from, stored&& record) {
  const auto& origin = record.origin;
  auto step = job_.steps.begin(origin.parent, origin.step);
  auto [object, fresh] = job_.objects.create(record.id);
  object.holders.insert(from);
  if (fresh) {
    object.digest = origin.digest;
    object.step = origin.step;
    object.is_hosted = job_.objects.is_hosted(origin.parent);
    job_.objects.settle(object, record.contents);
    job_.durable.take_step(object, origin.parent, origin.step);
  } else if (origin.parent == object_id{} && (!object.contents || is_failure(object.contents))) {
    // The driver alone had this result, and its task has since been rerun for what it put.
    object.contents = record.contents;
    object.unread = false;
  }
  if (auto* taker = step.taker) {
    step_matcher::match_put(step, object, origin, fresh);
    const bool is_large = fresh && is_stored(object.contents);
    const bool is_away = !job_.nodes.is_driver(from);
    if (is_large && is_away && taker->actor)
      actor_logs::add_product(*taker, object, taker->actor->log.of_step(origin.step).value());
    else if (is_large && !taker->actor && !job_.objects.is_main(taker) &&
             (is_away || job_.gate.is_resumable))
      object.more().recipe = taker->task;
    job_.work.end_step(step);
  }
  job_.copies.offer(from, record.id, record.serial, record.contents->digest);
}

void tracker::on_actor(object_record& object, exiting&&) {
  object.actor->exiting = true;
  job_.durable.exiting(*object.actor);
}

void tracker::on(node_index, stop_ordered&& record) {
  const failure cause{failure_kind::actor_died, "was stopped by `troupe stop`"};
  job_.actors.on({record.actor, command::end, cause});
}

void tracker::on(node_index from, draining&& record) {
  job_.nodes[from].about.drain = record.drain;
  job_.work.place_unplaced();
}

void tracker::on(node_index from, impaired&& record) {
  const auto& name = job_.nodes.name_of(from);
  job_.nodes[from].impaired = !record.cause.empty();
  if (job_.nodes.is_driver(from))
    return;
  const auto news =
      "node " + name + (record.cause.empty() ? " has recovered" : " is avoided: " + record.cause);
  job_.history.note(history::mark_kind::node, {}, name, news);
  job_.warn_sparingly(news);
}

void tracker::on(node_index from, output&& record) {
  job_.history.printed(job_.nodes.name_of(from), record);
  job_.outside.print(job_.nodes[from].link, std::move(record));
}

void tracker::on(node_index from, inquiry&& record) {
  job_.history.publish();
  job_.rounds.survey(
      [this, link = job_.nodes[from].link, about = std::move(record)](const survey_result& found) {
        if (const auto node = job_.nodes.index_of(link))
          job_.nodes[*node].out.add(inspector(job_).report(about, found));
      });
}

void tracker::on(node_index, overdue&& record) {
  job_.propagate();
  explain_wait(job_, record.id);
}

void tracker::on(node_index, explanation&& record) { report_wait(job_, record); }

void tracker::on_link(link_id link, slots_answer&& record) {
  if (link == job_.head.link())
    job_.slots.on(record);
}

void tracker::on_link(link_id link, head_reached&&) {
  job_.head.reached(link);
  job_.slots.head_changed();
}

void tracker::on_link(link_id link, job_opened&& record) {
  if (job_.nodes.index_of(link))
    return;
  const auto name = record.node.name;
  const auto& departures = job_.nodes.departures;
  if (const auto last = std::find_if(departures.rbegin(), departures.rend(),
                                     [&](const auto& each) { return each.name == name; });
      last != departures.rend() && !last->drained) {
    job_.history.note(history::mark_kind::node, {}, name, "node " + name + " is back");
    job_.warn("node " + name + " is back");
  }
  job_.history.node_opened(job_.nodes.add(link, std::move(record.node)), name);
  job_.owners.nodes_changed();
  job_.work.place_unplaced();
  job_.outside.node_opened(link);
}

void tracker::link_lost(link_id link) {
  if (link == job_.head.link()) {
    job_.head.lost();
    job_.slots.head_changed();
  }
  job_.requests.link_lost(link);
  const auto index = job_.nodes.index_of(link);
  if (!index || job_.stopped)
    return;
  auto& node = job_.nodes[*index];
  const bool was_draining = node.is_draining();
  const auto news = "node " + node.about.name + (node.has_drained() ? " has drained" : " is lost");
  job_.history.note(history::mark_kind::node, {}, node.about.name, news);
  if (!node.has_drained())
    job_.warn(news);
  job_.nodes.departures.push_back({node.about.name, node.has_drained()});
  node.about.runs_work = false;
  job_.slots.node_lost(*index);
  job_.work.node_lost(*index);
  job_.nodes.remove(*index);
  if (was_draining)
    job_.work.place_unplaced();
  job_.copies.answer_retries(true);
  job_.garbage.note_change();
}

void tracker::tick() {
  if (job_.stopped)
    return;
  for (node_index node = 0; node < job_.nodes.all().size(); ++node)
    if (job_.nodes[node].is_draining())
      hand_over(job_, node);
  job_.requests.tick();
  job_.host.tick();
  job_.slots.tick();
  job_.nodes.forget_refusals();
  job_.copies.answer_retries(false);
  job_.work.expire_unplaced();
  job_.copies.release_spares();
  job_.garbage.find_orphans();
  job_.progress.forget_ended();
  job_.propagate();
  job_.deadlocks.tick();
  job_.propagate();
  explain_slow_rebuilds(job_);
  if (job_.garbage.is_due())
    job_.garbage.sweep();
  job_.history.publish();
}

std::chrono::milliseconds tracker::alarm_period() const {
  using namespace std::chrono_literals;
  const auto next = job_.builtins.next_alarm();
  if (job_.stopped || !next || *next - job_.now > 2 * tick_period)
    return 0ms;
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(*next - job_.now), 1ms);
}

void tracker::follow_through() {
  if (const auto next = job_.builtins.next_alarm(); next && *next <= job_.now && !job_.stopped) {
    // What was ready in time must be seen to be so first.
    job_.propagate();
    job_.builtins.ring_alarms();
  }
  do
    job_.propagate();
  while (job_.durable.flush() || job_.host.admit_arrivals());
  job_.rounds.finish();
  questions_.advance_shutdown();
  job_.requests.advance();
  if (job_.garbage.is_heavy())
    job_.garbage.sweep();
  if (job_.record)
    do
      job_.propagate();
    while (job_.record->advance());
  job_.nodes.balance();
}

} // namespace troupe::lineage
