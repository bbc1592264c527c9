// What the home keeps of an actor's past: checkpoints, and the calls since.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A larger input stays an object, so that many calls can share it.
constexpr std::size_t small_input = limits::kib;
/// Two checkpoints are always kept. More is kept while it is this light, for one actor and for all:
/// the constructor, in case no checkpoint can be loaded, and calls whose large results are in use,
/// which would otherwise have to be copied.
constexpr std::uint64_t light_log = limits::mib;
constexpr std::uint64_t light_logs = 64 * limits::mib;

} // namespace

void tracker::open_log(actor_record& actor) {
  ++logs_;
  actor.log.add({});
  actor.log.charge(actor.origin.arguments.size());
  for (const auto* ids : {&actor.origin.inputs, &actor.origin.contains})
    for (const auto id : *ids)
      add_need(actor.log, id);
}

void tracker::add_need(call_log& log, object_id id) {
  auto& object = find_or_lost(id);
  object.kept = true;
  if (is_exposed(object))
    secure(object);
  auto& needs = log.newest().needs;
  if (!needs.empty() && needs.back() == id)
    return;
  needs.push_back(id);
  log.charge(sizeof object +
             (object.contents ? object.contents->bytes.size() + object.contents->stored_size : 0));
}

void tracker::log_call(node_index from, object_record& call, finished& record) {
  const auto& task = *call.task;
  auto& object = *find(task.spec.actor);
  auto& actor = *object.actor;
  if (actor.progress.astray) {
    record.result = actor.fate;
    return;
  }
  actor.progressed = true;
  actor.suspect = false;
  actor.setbacks = 0;
  auto& log = actor.log;
  if (log.empty())
    return;
  if (record.digest != 0) {
    if (is_kept(object.id))
      call.digest = record.digest;
    auto values = inputs_of(task);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_stored(values[i]) || values[i]->bytes.size() > small_input ||
          !values[i]->contains.empty()) {
        add_need(log, task.spec.inputs[i]);
        values[i] = nullptr;
      }
    }
    for (const auto id : task.spec.contains)
      add_need(log, id);
    auto& calls = log.newest().calls;
    const auto before = calls.bytes();
    calls.append(settings_.disk, call.id, task.spec.function, task.spec.inputs, values,
                 task.spec.arguments, task.spec.arguments_stored, task.attempt, actor.next_step,
                 actor.progress.reached, record.digest);
    log.charge(calls.bytes() - before);
    if (is_stored(record.result) && !is_driver(from))
      add_product(object, call, log.past_newest() - 1);
  }
  actor.progress.reached = actor.next_step = actor.progress.high;
  unpin_all(actor.progress);
  if (actor.owing)
    write_off(actor, actor.next_step,
              failure_of(task.spec, failure_kind::actor_died, "did not put it when it was rerun"));
}

void tracker::add_product(object_record& actor, object_record& product, call_log::number segment) {
  actor.kept = true;
  product.more().actor = actor.id;

  auto& part = actor.actor->log[segment];
  part.products.push_back(product.id);
  part.securing = false;
}

object_record* tracker::find_product(object_id id) const {
  auto* object = find(id);
  return object != nullptr && object->lineage && object->lineage->actor != actor_id{} ? object
                                                                                      : nullptr;
}

void tracker::on(node_index from, checkpointed&& record) {
  auto* object = actor_on(from, record.id);
  auto* actor = object != nullptr ? object->actor.get() : nullptr;
  if (actor == nullptr || actor->log.empty() || actor->progress.astray)
    return;
  if (is_kept(record.id))
    kept_actor_saved(*actor, record);
  if (!record.state) {
    if (!std::exchange(actor->warned_of_save, true))
      warn_sparingly(fmt::format("{} could not be saved, so its log of calls is kept instead: {}",
                                 subject_of(actor->origin), record.problem));
    return;
  }
  // The steps of a call that was cut short are in the newest segment, and its rerun needs them.
  if (actor->progress.high > actor->next_step)
    return;
  record_checkpoint(record);
  auto& log = actor->log;
  if (const auto& steps = log.newest().steps)
    log.charge(steps->bytes());
  log.add({.checkpoint = record.state, .stored_as = record.object, .first_step = actor->next_step});
  log.charge(record.state->bytes.size());
  if (record.object != object_id{})
    add_need(log, record.object);
  else
    for (const auto id : record.state->contains)
      add_need(log, id);
  trim_log(*actor);
}

void tracker::trim_log(actor_record& actor) {
  auto& log = actor.log;
  if (log.empty() || actor.in_transit())
    return;
  const auto has_products = [&](segment& part) {
    while (!part.products.empty() && find_product(part.products.back()) == nullptr)
      part.products.pop_back();
    return !part.products.empty();
  };
  if (actor.death && std::none_of(log.begin(), log.end(), has_products)) {
    log.cut(log.past_newest());
    --logs_;
  }
  while (const auto cut = log.next_cut()) {
    const bool light = log.weight() <= std::min(light_log, light_logs / logs_);
    bool wanted = light && !log[log.oldest()].checkpoint;
    for (auto number = log.oldest(); number < *cut && !(wanted && light); ++number) {
      if (!has_products(log[number]))
        continue;
      wanted = true;
      if (light || std::exchange(log[number].securing, true))
        continue;
      for (const auto id : log[number].products)
        if (auto* product = find_product(id))
          secure(*product);
    }
    if (wanted)
      return;
    log.cut(*cut);
  }
  if (log.oldest() > 0 && !actor.origin.arguments.empty())
    actor.origin.arguments = std::string();
}

void tracker::pin_log(actor_record& actor, call_log::number from) {
  std::vector<object_id> needs;
  for (auto number = from; number < actor.log.past_newest(); ++number)
    needs.insert(needs.end(), actor.log[number].needs.begin(), actor.log[number].needs.end());
  pin_for_rerun(actor.progress, actor.origin.id, actor.log[from].first_step, std::move(needs));
}

} // namespace troupe::lineage
