// What the home has written into the job's history, beyond the runs of tasks.
#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;
using history::mark_kind;
using history::member_state;

void tracker::warn(const std::string& text) {
  history_.logged(nodes_.all().empty() ? "" : nodes_[0].about.name, level::warn, text);
  outside_.warn(text);
}

void tracker::on(node_index from, log_line&& record) {
  history_.logged(nodes_[from].about.name, record.severity, record.text);
}

void tracker::record_interruption(const task_record& task, blame verdict, const value_ptr& cause) {
  history_.ran(task.spec, task.attempt, task.node, {}, cause, true);
  if (!cause || verdict == blame::bystander)
    return;
  const auto why = failure_in(*cause);
  history_.note(why.kind == failure_kind::task_failed ? mark_kind::failure : mark_kind::crash,
                task.spec.id, nodes_[task.node].about.name, headline(why), why.stack);
}

void tracker::record_run(node_index from, const task_record& task, const finished& record) {
  history_.ran(task.spec, task.attempt, from, record.took, record.result, false);
  if (task.attempt > 0 && task.spec.kind == task_kind::function && task.extras &&
      task.extras->owed == object_id{} && !is_failure(record.result))
    history_.note(
        mark_kind::recovery, task.spec.id, nodes_[from].about.name,
        fmt::format("{} has finished at attempt {}", subject_of(task.spec), task.attempt + 1));
}

void tracker::record_serving(actor_record& actor) {
  const auto& node = nodes_[actor.node.value_or(0)].about.name;
  if (auto* shown = history_.member_for(actor.origin, actor.restarts > 0)) {
    shown->state = member_state::alive;
    shown->node = node;
    shown->restarts = actor.restarts;
  }
  if (actor.restarts == 0 || (is_kept(actor.origin.id) && actor.restarts == 1))
    return;
  auto& log = actor.log;
  const auto from = actor.replay.from;
  const bool restored = from >= log.oldest() && from < log.past_newest() && log[from].checkpoint;
  history_.note(mark_kind::recovery, actor.origin.id, node,
                fmt::format("{} is back on node {}, {}", subject_of(actor.origin), node,
                            log.empty() ? "with a fresh state"
                            : restored  ? "from a checkpoint and any calls since"
                                        : "from its constructor and its calls"));
}

void tracker::record_ending(const actor_record& actor, const actor_ended& news) {
  if (auto* shown = history_.listed(actor.origin.id); shown != nullptr && !actor.death)
    shown->state = member_state::restarting;
  if (news.how != ending::stopped && news.how != ending::exited && news.how != ending::retired)
    history_.note(news.how == ending::crashed || news.how == ending::node_lost ? mark_kind::crash
                                                                               : mark_kind::failure,
                  actor.origin.id, news.cause.node, headline(news.cause), news.cause.stack);
}

void tracker::record_checkpoint(const checkpointed& record) {
  if (auto* shown = history_.listed(record.id)) {
    ++shown->checkpoints;
    shown->last_checkpoint = history::now();
    shown->checkpoint_bytes = record.state->bytes.size() + record.state->stored_size;
  }
}

void tracker::record_rebuild(const object_record& object) {
  const auto loss = object.lineage->loss;
  const auto maker = subject_of(object.maker_kind, object.maker, {});
  const auto subject = maker.empty() ? "an object" : "the result of " + maker;
  if (loss) {
    history_.note(mark_kind::failure, object.id, {}, headline(failure_in(*loss)));
  } else if (!object.rebuilding()) {
    const auto node = object.lost() ? "" : nodes_[object.copies.back().node].about.name;
    history_.note(mark_kind::recovery, object.id, node, subject + " has been rebuilt");
  } else if (object.lost_with != 0) {
    history_.note(mark_kind::rebuild, object.id, {},
                  fmt::format("{} is needed, and its only copy was lost with node {}", subject,
                              lost_nodes_.at(object.lost_with - 1).name));
  } else {
    history_.note(mark_kind::rebuild, object.id, {},
                  subject + " is needed to rebuild another, and had been freed");
  }
}

} // namespace troupe::lineage
