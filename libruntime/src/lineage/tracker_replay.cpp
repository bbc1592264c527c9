// Bringing an actor back: a checkpoint or the constructor, and then the calls since.
#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

constexpr std::uint64_t replay_window = 8 * limits::mib;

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
    const auto from = log.restart_point();
    if (!from) {
      const auto cause =
          actor.death_by(fmt::format("cannot be recovered: its journal passed the limit of {}",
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
  rerun again{.recorded = actor.progress.high,
              .entitled = object.contents != nullptr,
              .unsaveable = actor.unsaveable,
              .finished_before = actor.constructed};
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
    return abandon_run(object,
                       actor.death_by(fmt::format("cannot be recovered from its log of calls: {}",
                                                  problem.what())));
  }
  out.add(
      assign{{.kind = task_kind::resume, .actor = object.id},
             {},
             0,
             false,
             std::make_shared<rerun>(rerun{.first_step = actor.next_step,
                                           .recorded = actor.progress.high,
                                           .saves = is_kept(object.id) && kept_->unsaved &&
                                                    !plan.errand && plan.segment == plan.until})});
}

void tracker::on(node_index from, replayed&& record) {
  auto* object = actor_on(from, record.id);
  auto* actor = object != nullptr ? object->actor.get() : nullptr;
  if (actor == nullptr || actor->leaving)
    return;
  if (actor->replay.segment < actor->replay.until)
    return feed_replay(*object);
  write_off(*actor, actor->next_step,
            actor->death_by("did not make it when its calls were replayed"));
  if (actor->replay.errand)
    leave(*object, parting::muted);
  else
    serve(*object);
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

} // namespace troupe::lineage
