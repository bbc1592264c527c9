#include "lineage/detached/adopted_actor.hpp"

#include "protocol/portable.hpp"

namespace troupe::lineage {

using namespace protocol;

failure adopted_actor::missing(failure_kind kind, const portable_call& call) const {
  return {.kind = kind,
          .text = why_no_method(call, constructor_),
          .subject = task_kind::call,
          .name = call.code.shown};
}

std::shared_ptr<task_record> adopted_actor::make_task(std::uint64_t position, portable_call&& call,
                                                      function_id function) {
  auto made = std::make_shared<task_record>();
  made->spec = {.id = local_id(id_, position),
                .kind = position == 0 ? task_kind::construct : call.kind,
                .function = function,
                .actor = position == 0 ? actor_id{} : local_id(id_, 0)};
  for (auto& bytes : call.arguments) {
    auto& argument = job_.objects.create(argument_ids_.next()).first;
    job_.objects.settle(argument, carried_value(std::move(bytes)));
    made->spec.inputs.push_back(argument.id);
  }
  return made;
}

adopted_actor::adopted_actor(actor_layer& job, adopt&& record)
    : job_(job), id_(record.actor), argument_ids_({id_.high, UINT64_MAX}),
      constructor_(constructor_for(record.origin, record.checkpoint)) {
  auto& reporter = job.actors.detached;
  reporter.begin(record);
  if (constructor_ == no_function) {
    reporter.end(sequel::failed, {.kind = failure_kind::actor_died,
                                  .text = why_no_constructor(record.origin, record.checkpoint),
                                  .subject = task_kind::construct,
                                  .name = record.origin.constructor.code.shown});
    return;
  }
  segment stored{.checkpoint = record.checkpoint, .first_step = record.step};
  for (auto& [call, digest] : record.calls) {
    logged_call entry{.id = argument_ids_.next(),
                      .function = method_for(call, constructor_),
                      .inputs = std::vector<object_id>(call.arguments.size()),
                      .first_step = record.step,
                      .last_step = record.step,
                      .digest = digest};
    if (entry.function == no_function) {
      reporter.end(sequel::failed, missing(failure_kind::actor_died, call));
      return;
    }
    for (auto& bytes : call.arguments)
      entry.values.push_back(carried_value(std::move(bytes)));
    stored.calls.append(job.settings.disk, entry);
  }

  auto task = make_task(0, std::move(record.origin.constructor), constructor_);
  task->spec.settings = std::make_shared<task_settings>(std::move(record.settings));
  auto& object = job.objects.create(task->spec.id).first;
  ++object.pins;
  if (!record.checkpoint && record.told.empty()) {
    job.tasks.begin(object, std::move(task));
    job.actors.create(object);
    return;
  }
  auto& actor = *(object.actor = std::make_unique<actor_record>());
  actor.origin = std::move(task->spec);
  if (record.checkpoint) {
    object.contents = carried_value({});
    actor.constructed = true;
    actor.next_step = actor.cursor.high = record.step;
  }
  job.actors.logs.open(actor, record.checkpoint ? std::optional(std::move(stored)) : std::nullopt);
  for (auto& each : record.told) {
    auto& steps = actor.log.newest().steps;
    (steps ? steps : steps = std::make_shared<journal>())
        ->write(job.settings.disk, {each.step, each.digest, nullptr, std::move(each.answer)});
    actor.cursor.high = each.step;
    // The head is told only of steps that a request or a `once` has followed.
    steps->note_effect(each.step);
  }
  job.actors.lives.start(object);
}

void adopted_actor::deliver(delivered&& record) {
  const bool is_stop = record.call.kind == task_kind::stop;
  const auto method = is_stop ? no_function : method_for(record.call, constructor_);
  if (!is_stop && method == no_function)
    return job_.actors.detached.answer(
        {record.position, failed_value(missing(failure_kind::refused, record.call)), 0});
  auto task = make_task(record.position, std::move(record.call), method);
  task->again = record.again;
  task->attempt = record.again ? 1 : 0;
  auto& call = job_.objects.create(task->spec.id).first;
  job_.tasks.begin(call, std::move(task));
  job_.actors.order_call(call);
}

void adopted_actor::pause() {
  auto& object = job_.objects.at(local_id(id_, 0));
  job_.actors.detached.pauses = true;
  if (object.actor->phase() != actor_phase::serving)
    job_.actors.detached.paused();
  else if (!object.actor->leaving())
    job_.actors.lives.shut_down(object, shutdown_mode::moving);
}

} // namespace troupe::lineage
