// Bringing an actor back: a checkpoint or the constructor, and then the calls since.
//
// An actor that serves always starts from its newest checkpoint. Lost objects that it made before
// that, or before it ended, are made again by an errand: an incarnation that only replays.
#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

constexpr std::uint64_t replay_window = 8 * limits::mib;

/// The step of its actor at which a product was put. A call's result takes none.
std::uint64_t step_of(const object_record& product) {
  return product.maker == no_function ? product.step : 0;
}

failure died(const actor_record& actor, std::string text) {
  return failure_of(actor.origin, failure_kind::actor_died, std::move(text));
}

} // namespace

/// For one that has ended, this only sees to its products.
void tracker::restart_actor(object_record& object) {
  auto& actor = *object.actor;
  auto& log = actor.log;
  if (!log.empty() && start_errand(object))
    return;
  if (actor.death) {
    actor.phase = actor_phase::gone;
    end_reservation(actor);
    unpin_all(actor.progress);
    trim_log(actor);
    return note_if_unused(object);
  }
  if (!log.empty()) {
    const auto from = log.start_for(log.past_newest() - 1);
    if (!from) {
      const auto cause =
          died(actor, fmt::format("cannot be recovered: its journal passed the limit of {}",
                                  format_size(settings_.journal_bytes)));
      warn_sparingly(describe(cause));
      return end_actor(object, failed_value(cause), exit_kind::failed);
    }
    actor.replay = {*from, log.past_newest(), *from};
  }
  start_incarnation(object);
}

void tracker::start_incarnation(object_record& object) {
  auto& actor = *object.actor;
  if (object.dormant)
    wake(object);
  actor.phase = actor_phase::starting;
  ++actor.restarts;
  auto task = std::make_shared<task_record>();
  task->spec = actor.origin;
  task->attempt = actor.restarts;
  if (!actor.log.empty()) {
    const auto& start = actor.log[actor.replay.from];
    actor.progress.reached = start.first_step;
    pin_log(actor, actor.replay.from);
    owe_products(actor);
    if (start.checkpoint)
      task->spec = {.id = object.id,
                    .kind = task_kind::construct,
                    .function = actor.origin.function,
                    .settings = actor.origin.settings};
  }
  begin_task(object, std::move(task));
  schedule(object);
}

void tracker::assign_constructor(node_index node, object_record& object) {
  auto& actor = *object.actor;
  const auto& task = *object.task;
  assign order{task.spec, inputs_of(task), task.attempt, actor.suspect};
  rerun again{.recorded = actor.progress.high, .entitled = object.contents != nullptr};
  if (!actor.log.empty()) {
    const auto& start = actor.log[actor.replay.from];
    again.first_step = start.first_step;
    again.restores = start.checkpoint != nullptr;
    if (again.restores) {
      order.spec.inputs = {start.stored_as};
      order.inputs = {start.checkpoint};
    }
  }
  if (actor.restarts > 0)
    order.again = std::make_shared<rerun>(again);
  nodes_[node].out.add(order);
}

void tracker::feed_replay(object_record& object) {
  auto& actor = *object.actor;
  auto& plan = actor.replay;
  auto& out = nodes_[*actor.node].out;
  actor.phase = actor_phase::replaying;
  const auto send = [&](logged_call call) {
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.values[i])
        continue;
      auto& input = *find(call.inputs[i]);
      call.values[i] = input.contents;
      // Now, so that they are rebuilt side by side.
      if (input.lost())
        want_copy(input);
    }
    const auto* product = find_product(call.id);
    const bool owed = product != nullptr && product->lineage->owed;
    out.add(
        assign{{.id = call.id,
                .kind = task_kind::call,
                .function = call.function,
                .actor = object.id,
                .inputs = std::move(call.inputs),
                .arguments = std::move(call.arguments),
                .arguments_stored = call.arguments_stored},
               std::move(call.values),
               call.attempt,
               false,
               std::make_shared<rerun>(rerun{call.first_step, call.last_step, call.digest, owed})});
  };
  try {
    for (const auto full = out.size() + replay_window;
         plan.segment < plan.until && out.size() < full;) {
      auto& calls = actor.log[plan.segment].calls;
      const auto page = calls.page(plan.page);
      codec::decoder in(page.substr(plan.offset));
      while (!in.empty() && out.size() < full)
        send(in.next<logged_call>());
      plan.offset = in.empty() ? 0 : page.size() - in.left();
      if (in.empty() && ++plan.page == calls.pages()) {
        plan.page = 0;
        ++plan.segment;
      }
    }
  } catch (const tape::damaged& problem) {
    return abandon_run(
        object,
        died(actor, fmt::format("cannot be recovered from its log of calls: {}", problem.what())));
  }
  out.add(assign{{.kind = task_kind::resume, .actor = object.id},
                 {},
                 0,
                 false,
                 std::make_shared<rerun>(rerun{actor.next_step, actor.progress.high})});
}

void tracker::on(node_index from, replayed&& record) {
  auto* object = find(record.id);
  auto* actor = object != nullptr ? object->actor.get() : nullptr;
  if (actor == nullptr || actor->node != from || actor->leaving)
    return;
  if (actor->replay.segment < actor->replay.until)
    return feed_replay(*object);
  write_off(*actor, actor->next_step, died(*actor, "did not make it when its calls were replayed"));
  if (actor->replay.errand)
    leave(*object, parting::muted);
  else
    serve(*object);
}

/// A rebuild can borrow from an actor that recovers its state, by restarting that actor behind it.
void tracker::on(node_index from, crowded_out&& record) {
  auto* object = task_on(from, record.id);
  if (object == nullptr)
    return;
  auto& since = object->task->more().crowded_since;
  const bool is_rebuild = !object->actor || object->actor->replay.errand;
  for (const auto id : record.holders) {
    auto* holder = find(id);
    if (holder == nullptr || !holder->actor)
      continue;
    auto& actor = *holder->actor;
    if (actor.leaving || actor.node != from || (actor.replay.errand && !is_rebuild))
      return since.reset();
    if (is_rebuild && !actor.replay.errand && !actor.log.empty() &&
        actor.log.start_for(actor.log.past_newest() - 1)) {
      since.reset();
      return leave(*holder, parting::muted);
    }
  }
  if (!since || (object->actor && !is_awaited(*object)))
    since = now_;
  if (now_ - *since < limits::placement_wait)
    return;
  since.reset();
  const auto& spec = object->task->spec;
  const auto cause = failure_of(
      spec, failure_kind::unschedulable,
      fmt::format("needs {} to recover, but other actors have held them on node {} for {} s",
                  describe(settings_of(spec).needs), nodes_[from].about.name,
                  limits::placement_wait.count()));
  if (object->actor)
    abandon_run(*object, cause);
  else
    abort(*object, cause);
}

void tracker::abandon_run(object_record& object, const failure& cause) {
  auto& actor = *object.actor;
  actor.progress.astray = true;
  if (actor.replay.errand)
    write_off(actor, actor.next_step, cause);
  else
    actor.fate = failed_value(cause);
  leave(object, parting::muted);
}

bool tracker::fall_back(actor_record& actor, const failure& cause) {
  const auto failed = actor.replay.from;
  const auto earlier = failed > actor.log.oldest() ? actor.log.start_for(failed - 1) : std::nullopt;
  if (!earlier)
    return false;
  auto& log = actor.log;
  log[failed].unusable = true;
  // A second failure is the type's own, so the checkpoints in between would do no better.
  if (failed + 1 < log.past_newest() && log[failed + 1].unusable && !log[log.oldest()].checkpoint)
    for (auto number = log.oldest() + 1; number < failed; ++number)
      log[number].unusable = true;
  warn_sparingly(headline(cause) + "; it is replayed from further back");
  return true;
}

void tracker::want_product(object_record& product) {
  auto& object = *find(product.lineage->actor);
  auto& actor = *object.actor;
  if (actor.phase == actor_phase::gone)
    restart_actor(object);
  else if (actor.phase == actor_phase::down || actor.leaving || product.lineage->owed)
    return; // This incarnation or the next sees to it.
  else if (!actor.death && !actor.log.start_for(actor.log.past_newest() - 1))
    give_up(product, died(actor, "has a journal that passed its limit"));
  else
    leave(object, parting::muted);
}

bool tracker::start_errand(object_record& object) {
  auto& actor = *object.actor;
  auto& log = actor.log;
  const auto served =
      actor.death ? log.past_newest() : log.start_for(log.past_newest() - 1).value_or(log.oldest());
  std::optional<replay_plan> plan;
  bool wanted = false;
  for (auto number = log.oldest(); number < served; ++number) {
    for (const auto id : log[number].products) {
      auto* product = find_product(id);
      if (product == nullptr || !product->lost())
        continue;
      const auto from = log.start_for(number);
      const auto step = step_of(*product);
      if (!from || step > actor.next_step || (step != 0 && step <= log[*from].first_step)) {
        give_up(*product, died(actor, "cannot replay the call that made it"));
        continue;
      }
      // All at once, so that one loss interrupts the actor once.
      plan = {plan ? plan->from : *from, number + 1};
      wanted = wanted || product->rebuilding();
    }
  }
  if (!wanted)
    return false;
  actor.replay = {.from = plan->from, .until = plan->until, .segment = plan->from, .errand = true};
  start_incarnation(object);
  return true;
}

void tracker::errand_ended(actor_record& actor, const actor_ended& news, bool asked) {
  const bool by_chance = news.how == ending::node_lost ||
                         (news.how == ending::crashed && news.verdict != blame::culprit &&
                          ++actor.setbacks < most_coincidences);
  if (!asked && !by_chance)
    write_off(actor, actor.next_step, news.cause);
}

void tracker::owe_products(actor_record& actor) {
  const auto& plan = actor.replay;
  for (auto number = actor.log.oldest(); number < actor.log.past_newest(); ++number)
    for (const auto id : actor.log[number].products)
      if (auto* product = find_product(id))
        product->lineage->owed = product->lost() && number >= plan.from && number < plan.until;
}

void tracker::write_off(actor_record& actor, std::uint64_t until, const failure& why) {
  actor.owing = false;
  for (const auto& part : actor.log) {
    for (const auto id : part.products) {
      auto* product = find_product(id);
      if (product == nullptr || !product->lineage->owed)
        continue;
      if (step_of(*product) <= until)
        give_up(*product, why);
      else
        actor.owing = true;
    }
  }
}

} // namespace troupe::lineage
