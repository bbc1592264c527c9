#include "lineage/actors/actor_logs.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A larger input stays an object, so that many calls can share it.
constexpr std::size_t small_input = limits::kib;
/// Two checkpoints are kept, if a replay leads from one to the other. More is kept while it is this
/// light, for one actor and for all: the constructor, in case no checkpoint can be loaded, and
/// calls whose large results are in use, which would otherwise have to be copied.
constexpr std::uint64_t light_log = limits::mib;
constexpr std::uint64_t light_logs = 64 * limits::mib;

/// The step of its actor at which a product was put. A call's result takes none.
std::uint64_t step_of(const object_record& product) {
  return product.maker == no_function ? product.step : 0;
}

} // namespace

void actor_logs::open(actor_record& actor, std::optional<segment> first) {
  ++open_;
  auto& log = actor.log;
  log.add(first ? std::move(*first) : segment{});
  if (first)
    return log.charge(log.newest().checkpoint->bytes.size() + log.newest().calls.bytes());
  log.charge(actor.origin.arguments.size());
  for_each_held(actor.origin, [&](object_id id) { add_need(log, id); });
}

std::vector<stored_segment> actor_logs::save(actor_record& actor, stream_table& record) const {
  auto& log = actor.log;
  const auto is_product = [&](object_id id) {
    const auto* object = job_.objects.all().find(id);
    return object != nullptr && object->is_product();
  };
  auto first = log.empty() || actor.death() ? log.past_newest()
                                            : log.restart_point().value_or(log.past_newest() - 1);
  for (auto number = log.oldest(); number < first; ++number)
    if (std::ranges::any_of(log[number].products, is_product))
      first = log.start_for(number).value_or(number);
  std::vector<stored_segment> all;
  for (; first < log.past_newest(); ++first) {
    auto& part = log[first];
    all.push_back(
        {part.checkpoint, part.stored_as, part.first_step, record.save(part.calls),
         part.steps ? std::make_shared<stored_journal>(part.steps->save(record)) : nullptr,
         record.save(part.needs_stream, part.needs), part.products, part.weight, part.unusable,
         part.incomplete});
  }
  return all;
}

void actor_logs::restore(actor_record& actor, const std::vector<stored_segment>& stored) {
  open_ += stored.empty() ? 0 : 1;
  for (const auto& each : stored) {
    segment part{.checkpoint = each.checkpoint,
                 .stored_as = each.stored_as,
                 .first_step = each.first_step,
                 .needs = ids_in(each.needs),
                 .needs_stream = each.needs.stream,
                 .products = each.products,
                 .unusable = each.unusable,
                 .incomplete = each.incomplete};
    for_each_entry<logged_call>(
        each.calls, [&](const logged_call& call) { part.calls.append(job_.settings.disk, call); });
    part.calls.stream = each.calls.stream;
    if (each.steps) {
      (part.steps = std::make_shared<journal>())->restore(job_.settings.disk, *each.steps);
      part.steps->taker = actor.origin.id;
    }
    actor.log.add(std::move(part));
    actor.log.charge(each.weight);
  }
}

void actor_logs::add_need(call_log& log, object_id id) {
  auto& object = job_.objects.find_or_lost(id);
  object.retained = true;
  job_.copies.replicate_if_exposed(object);
  auto& needs = log.newest().needs;
  if (!needs.empty() && needs.back() == id)
    return;
  needs.push_back(id);
  log.charge(sizeof object +
             (object.contents ? object.contents->bytes.size() + object.contents->stored_size : 0));
}

void actor_logs::log_call(node_index from, object_record& call, const finished& record) {
  const auto& task = *call.task;
  auto& object = job_.objects.at(task.spec.actor);
  auto& actor = *object.actor;
  auto& log = actor.log;
  if (record.found && record.found->unrepeatable)
    log.newest().incomplete = true;
  if (record.digest != 0 && !log.newest().incomplete) {
    static const std::vector<clock_reading> no_readings;
    auto values = job_.placement.inputs_of(task);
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
    calls.append(job_.settings.disk, call.id, task.spec.function, task.spec.inputs, values,
                 task.spec.arguments, task.spec.arguments_stored, task.attempt, actor.next_step,
                 actor.cursor.reached, record.digest,
                 record.found ? record.found->readings : no_readings);
    log.charge(calls.bytes() - before);
    if (is_stored(record.result) && !job_.nodes.is_driver(from))
      add_product(object, call, log.past_newest() - 1);
  }
  actor.cursor.reached = actor.next_step = actor.cursor.high;
  actor.rerunning = false;
  job_.steps.unpin_all(actor.cursor);
  if (actor.owing)
    write_off(actor, is_failure(record.result) ? failure_in(*record.result)
                                               : failure_of(task.spec, failure_kind::actor_died,
                                                            "did not put it when it was rerun"));
}

void actor_logs::add_product(object_record& maker, object_record& product,
                             call_log::number segment) {
  maker.retained = true;
  product.more().actor = maker.id;
  auto& part = maker.actor->log[segment];
  part.products.push_back(product.id);
  part.replicating = false;
}

void actor_logs::add_checkpoint(actor_record& actor, const checkpointed& record) {
  if (!record.state) {
    actor.save_problem = std::make_unique<std::string>(record.problem);
    if (!std::exchange(actor.warned_of_save, true))
      job_.warn_sparingly(fmt::format("{} could not be saved, so {}: {}", subject_of(actor.origin),
                                      actor.log.newest().incomplete
                                          ? "a crash would end it"
                                          : "its log of calls is kept instead",
                                      record.problem));
    return;
  }
  if (record.last_step) {
    actor.log.newest().incomplete = true;
    actor.next_step = actor.cursor.reached = actor.cursor.high =
        std::max(actor.cursor.high, *record.last_step);
    actor.progressed = true;
  }
  // The steps of a call that was interrupted are in the newest segment, and its rerun needs them.
  if (actor.cursor.high > actor.next_step)
    return;
  if (auto* shown = job_.history.listed(record.id)) {
    ++shown->checkpoints;
    shown->last_checkpoint = history::now();
    shown->checkpoint_bytes = record.state->bytes.size() + record.state->stored_size;
  }
  actor.save_problem.reset();
  auto& log = actor.log;
  if (const auto& steps = log.newest().steps)
    log.charge(steps->bytes());
  log.add({.checkpoint = record.state, .stored_as = record.object, .first_step = actor.next_step});
  log.charge(record.state->bytes.size());
  if (record.object != object_id{})
    add_need(log, record.object);
  else
    for (const auto id : record.state->contains)
      add_need(log, id);
  trim(actor);
}

void actor_logs::trim(actor_record& actor) {
  auto& log = actor.log;
  if (log.empty() || actor.in_transit())
    return;
  const auto has_products = [&](segment& part) {
    while (!part.products.empty() && job_.objects.find_product(part.products.back()) == nullptr)
      part.products.pop_back();
    return !part.products.empty();
  };
  if (actor.death() && std::none_of(log.begin(), log.end(), has_products)) {
    log.cut(log.past_newest());
    --open_;
  }
  while (const auto cut = log.next_cut()) {
    const bool light = log.weight() <= std::min(light_log, light_logs / open_);
    bool wanted = light && !log[log.oldest()].checkpoint && !log[log.oldest()].incomplete;
    for (auto number = log.oldest(); number < *cut && !(wanted && light); ++number) {
      if (!has_products(log[number]))
        continue;
      wanted = true;
      if (light || std::exchange(log[number].replicating, true))
        continue;
      for (const auto id : log[number].products)
        if (auto* product = job_.objects.find_product(id))
          job_.copies.replicate(*product);
    }
    if (wanted)
      return;
    log.cut(*cut);
  }
  if (log.oldest() > 0 && !actor.origin.arguments.empty())
    actor.origin.arguments = std::string();
}

void actor_logs::skip_steps(actor_record& actor) {
  // What those steps have put can no longer be made again, so the driver takes a copy.
  for (const auto id : actor.log.newest().products) {
    auto* product = job_.objects.find_product(id);
    if (product == nullptr || step_of(*product) <= actor.next_step || product->rebuilding())
      continue;
    product->lineage->actor = {};
    if (!product->lost())
      job_.copies.replicate(*product);
  }
  actor.next_step = actor.cursor.high;
  actor.rerunning = false;
}

void actor_logs::restart_constructor(actor_record& actor) {
  skip_steps(actor);
  actor.log.newest().first_step = actor.next_step;
  actor.log.newest().steps = nullptr;
}

void actor_logs::pin(actor_record& actor, call_log::number from) {
  std::vector<object_id> needs;
  for (auto number = from; number < actor.log.past_newest(); ++number)
    needs.insert(needs.end(), actor.log[number].needs.begin(), actor.log[number].needs.end());
  job_.steps.pin_for_rerun(actor.cursor, actor.origin.id, actor.log[from].first_step,
                           std::move(needs));
}

bool actor_logs::fall_back(actor_record& actor, const failure& cause) {
  auto& log = actor.log;
  const auto failed = actor.replay.from;
  if (failed <= log.oldest() || log[failed - 1].incomplete || !log.start_for(failed - 1))
    return false;
  log[failed].unusable = true;
  // A second failure is the type's own, so the checkpoints in between would do no better.
  if (failed + 1 < log.past_newest() && log[failed + 1].unusable && !log[log.oldest()].checkpoint &&
      std::none_of(log.begin(), log.end(), [](const segment& each) { return each.incomplete; }))
    for (auto number = log.oldest() + 1; number < failed; ++number)
      log[number].unusable = true;
  job_.warn_sparingly(headline(cause) + "; it is replayed from further back");
  return true;
}

std::optional<replay_plan> actor_logs::plan_rebuild(actor_record& actor) {
  auto& log = actor.log;
  const auto served =
      actor.death() ? log.past_newest() : log.restart_point().value_or(log.oldest());
  std::optional<replay_plan> plan;
  bool wanted = false;
  for (auto number = log.oldest(); number < served; ++number) {
    // No one replay can pass a call that must not run again.
    if (plan && log[number - 1].incomplete) {
      if (wanted)
        break;
      plan.reset();
    }
    for (const auto id : log[number].products) {
      auto* product = job_.objects.find_product(id);
      if (product == nullptr || !product->lost())
        continue;
      const auto from = log.start_for(number);
      const auto step = step_of(*product);
      if (!from || step > actor.next_step || (step != 0 && step <= log[*from].first_step)) {
        job_.copies.give_up(*product, actor.death_by("cannot replay the call that made it"));
        continue;
      }
      // All at once, so that one loss interrupts the actor once.
      plan = {.from = plan ? plan->from : *from, .until = number + 1, .replay_only = true};
      wanted = wanted || product->rebuilding();
    }
  }
  if (!wanted)
    actor.replay_only_crashes = 0;
  return wanted ? plan : std::nullopt;
}

void actor_logs::owe_products(actor_record& actor) {
  const auto& plan = actor.replay;
  for (auto number = actor.log.oldest(); number < actor.log.past_newest(); ++number)
    for (const auto id : actor.log[number].products)
      if (auto* product = job_.objects.find_product(id))
        product->lineage->owed = product->lost() && number >= plan.from && number < plan.until;
}

void actor_logs::write_off(actor_record& actor, const failure& why) {
  actor.owing = false;
  for (const auto& part : actor.log) {
    for (const auto id : part.products) {
      auto* product = job_.objects.find_product(id);
      if (product == nullptr || !product->lineage->owed)
        continue;
      if (step_of(*product) <= actor.next_step)
        job_.copies.give_up(*product, why);
      else
        actor.owing = true;
    }
  }
}

} // namespace troupe::lineage
