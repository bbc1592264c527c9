#include "lineage/actors/replay.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

assign replay_of(task_layer& job, actor_id actor, logged_call call) {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.values[i])
      continue;
    auto& input = job.objects.at(call.inputs[i]);
    call.values[i] = input.contents;
    // Now, so that they are rebuilt side by side.
    if (input.lost())
      job.copies.request_rebuild(input);
  }
  const auto* product = job.objects.find_product(call.id);
  const bool owed = product != nullptr && product->lineage->owed;
  return {{.id = call.id,
           .kind = task_kind::call,
           .arguments_stored = call.arguments_stored,
           .function = call.function,
           .actor = actor,
           .inputs = std::move(call.inputs),
           .arguments = std::move(call.arguments)},
          std::move(call.values),
          call.attempt,
          false,
          std::make_shared<rerun>(rerun{.first_step = call.first_step,
                                        .recorded = call.last_step,
                                        .digest = call.digest,
                                        .keep_result = owed,
                                        .readings = std::move(call.readings)})};
}

} // namespace

void send_constructor(task_layer& job, const object_record& object) {
  auto& actor = *object.actor;
  const auto& task = *object.task;
  assign order{task.spec, job.placement.inputs_of(task), task.attempt, actor.suspect};
  rerun again{.recorded = actor.cursor.high,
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
  if (actor.restarts() > 0)
    order.again = std::make_shared<rerun>(again);
  job.nodes[*actor.node()].out.add(order);
}

void send_logged_calls(task_layer& job, actor_record& actor, bool saves) {
  auto& plan = actor.replay;
  auto& out = job.nodes[*actor.node()].out;
  for (const auto full = out.size() + 8 * limits::mib;
       plan.segment < plan.until && out.size() < full;) {
    auto& calls = actor.log[plan.segment].calls;
    const auto page = calls.page(plan.page);
    codec::decoder in(page.substr(plan.offset));
    while (!in.empty() && out.size() < full)
      out.add(replay_of(job, actor.origin.id, in.next<logged_call>()));
    plan.offset = in.empty() ? 0 : page.size() - in.left();
    if (in.empty() && ++plan.page == calls.pages()) {
      plan.page = 0;
      ++plan.segment;
    }
  }
  const rerun resumed{.first_step = actor.next_step,
                      .recorded = actor.cursor.high,
                      .saves = saves && !plan.replay_only && plan.segment == plan.until};
  out.add(assign{{.kind = task_kind::resume, .actor = actor.origin.id},
                 {},
                 0,
                 false,
                 std::make_shared<rerun>(resumed)});
}

} // namespace troupe::lineage
