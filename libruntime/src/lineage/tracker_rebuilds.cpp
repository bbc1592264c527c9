// Lost objects, which are made again only once somebody needs them.
#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

failure because(std::string text) {
  return {.kind = failure_kind::worker_crashed, .text = std::move(text)};
}

} // namespace

value_ptr tracker::loss_of(object_id id, const std::string& sequel) const {
  failure cause{.kind = failure_kind::object_lost, .text = "object " + to_string(id)};
  const auto* object = find(id);
  if (object != nullptr) {
    cause.subject = object->maker_kind;
    cause.function = object->maker;
  }
  cause.text = cause.function == no_function ? cause.text + " was lost"
                                             : "lost its result, " + cause.text + ",";
  if (object != nullptr && object->lost_with != 0) {
    cause.node = lost_nodes_.at(object->lost_with - 1).name;
    cause.text += " with node " + cause.node + ", which had the only copy";
  } else {
    cause.text += " as no node has a copy";
  }
  if (!sequel.empty())
    cause.text += ", and cannot be rebuilt: " + sequel;
  return failed_value(cause);
}

void tracker::want_copy(object_record& lost) {
  auto& lineage = lost.more();
  if (lineage.loss || std::exchange(lineage.rebuilding, true))
    return;
  record_rebuild(lost);
  pin(lost.id);
  to_remake_.push_back(lost.id);
}

void tracker::remake(object_record& lost) {
  if (lost.lineage->actor != actor_id{})
    return want_product(lost);
  const auto recipe = lost.lineage->recipe;
  if (!recipe && lost.lineage->unsecurable)
    return give_up(lost, because("its lineage was not kept, and the driver could not take a copy"));
  if (!recipe)
    return give_up(lost, because("what made it is never rerun (a task with retries = 0, an actor "
                                 "without recover::state, a call that crashed twice, a constructor "
                                 "that threw, or a thread of the program's own)"));
  if (auto* running = find(recipe->spec.id); running != nullptr && running->task)
    return running->task->more().wanted.push_back(lost.id);
  auto& more = recipe->more();
  if (more.spoiled)
    return give_up(lost, *more.spoiled);
  if (recipe->steps && recipe->steps->forgotten())
    return give_up(
        lost, because(fmt::format("the journal of {} passed the limit of {}",
                                  subject_of(recipe->spec), format_size(settings_.journal_bytes))));
  more.wanted = {more.owed = lost.id};
  lost.lineage->owed = true;
  more.retries_used = 0;
  recipe->progress.reached = 0;
  recipe->again = true;
  ++recipe->attempt;
  // Only a put outlives the record of its maker.
  auto [maker, fresh] = create(recipe->spec.id);
  if (fresh) {
    maker.digest = digest_of(recipe->spec);
    maker.maker = recipe->spec.function;
    maker.once = true;
  }
  begin_task(maker, recipe);
  schedule(maker);
}

void tracker::end_rebuild(object_record& object) {
  auto& lineage = *object.lineage;
  lineage.owed = false;
  if (!std::exchange(lineage.rebuilding, false))
    return;
  record_rebuild(object);
  std::exchange(lineage.seekers, {}).for_each([&](node_index node) {
    send_location(node, {object.id, 0});
  });
  newly_settled_.push_back(object.id);
  if (object.lost() || !object.kept)
    return unpin(object.id);
  spares_.emplace_back(object.id, now_);
  spare_bytes_ += object.contents->stored_size;
  release_spares();
}

void tracker::release_spares() {
  constexpr std::chrono::seconds spare_life{30};
  // The last two stay however large they are: a result, and the input from which the next is made.
  while (!spares_.empty() && (now_ - spares_.front().second > spare_life ||
                              (spare_bytes_ > settings_.lineage_bytes && spares_.size() > 2))) {
    spare_bytes_ -= find(spares_.front().first)->contents->stored_size;
    unpin(spares_.front().first);
    spares_.pop_front();
  }
}

void tracker::give_up(object_record& lost, const failure& why) {
  auto& lineage = *lost.lineage;
  // The first loss of a chain is passed on as it is, or the text would grow with every link.
  lineage.loss =
      why.kind == failure_kind::object_lost ? failed_value(why) : loss_of(lost.id, describe(why));
  lineage.recipe = nullptr;
  lineage.actor = {};
  end_rebuild(lost);
}

void tracker::end_recipe_run(task_record& task, const value_ptr& outcome, bool first) {
  const auto problem = is_failure(outcome) ? std::optional(failure_in(*outcome)) : std::nullopt;
  const auto* owed = task.extras ? find(std::exchange(task.extras->owed, {})) : nullptr;
  if (owed != nullptr && owed->lineage && owed->lineage->owed) {
    task.extras->spoiled = problem.value_or(because(
        subject_of(task.spec) +
        " gave another result when it was rerun; code that is rerun must be deterministic"));
  } else if (first && problem && problem->kind != failure_kind::task_failed) {
    // A rerun would go further than this did, so what it has put must do without one.
    task.more().spoiled = because("its task did not finish: " + describe(*problem));
    for (id_source children(task.spec.id); children.step() < task.progress.high;)
      if (auto* child = find(children.next());
          child != nullptr && child->lineage && child->lineage->recipe.get() == &task)
        secure(*child);
  }
  if (task.extras)
    for (const auto id : std::exchange(task.extras->wanted, {}))
      to_remake_.push_back(id);
}

} // namespace troupe::lineage
