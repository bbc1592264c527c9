#include "lineage/durable/stored_steps.hpp"

#include <troupe/errors.hpp>

namespace troupe::lineage {

using namespace protocol;

namespace {

/// What a step gives if this program cannot run it, or would misread its result.
value_ptr mismatch_of(const stored_step& stored) {
  return failed_value({.kind = failure_kind::refused,
                       .text = "was left by an earlier program of its durable actor, and the "
                               "present one lacks it, or has other types for it",
                       .subject = stored.kind,
                       .name = stored.code.shown});
}

} // namespace

bool is_portable(const task_spec& step) {
  if (step.kind == task_kind::function)
    return !find_function(step.function)->makes_stream &&
           settings_of(step).slot.allocation == object_id{};
  if (step.kind != task_kind::builtin)
    return is_durable(step.actor) && step.kind != task_kind::detach;
  switch (step.terms->does) {
  case builtin::timer:
  case builtin::promise:
  case builtin::fulfil:
  case builtin::reject:
  case builtin::forward:
  case builtin::unwrap:
    return true;
  default:
    return is_durable_channel(step.terms->target);
  }
}

std::uint64_t lasting_digest(code_cache& code, task_spec& step) {
  const auto function = std::exchange(step.function, no_function);
  const auto digest = extend_digest(digest_of(step), code.of(function).name.identity);
  step.function = function;
  return digest;
}

stored_task stored_task_of(const builtin_layer& job, const object_record& object, wall_time due) {
  const auto& spec = object.task->spec;
  stored_task made{spec.priority, spec.actor,     spec.settings,         spec.inputs,
                   spec.contains, spec.arguments, spec.arguments_stored, spec.terms};
  made.is_released = spec.terms && !object.task->is_deferred();
  const auto [next, beats] = job.builtins.schedule_of(object.id);
  if (next && (due == never || spec.terms->repeats))
    due = job.wall + std::chrono::nanoseconds(*next - job.now).count();
  made.due = made.is_released ? never : due;
  made.beats = beats;
  made.is_told = spec.is_told;
  return made;
}

object_record& restore_step(builtin_layer& job, const stored_step& stored) {
  auto [object, is_new] = job.objects.create(stored.id);
  invariant(is_new, "what an earlier stay has left is gone before the next begins");
  const bool has_code = !stored.code.identity.empty();
  const auto function = has_code ? task_for(stored.code, stored.mark) : no_function;
  // A call that this program never makes can be sent all the same.
  const bool is_misread =
      has_code && function == no_function &&
      (stored.kind == task_kind::function ||
       (stored.contents && function_named(stored.code, no_function, false) != no_function));
  object.maker_kind = stored.kind;
  object.is_hosted = true;
  object.maker = function;
  object.digest = stored.digest;
  if (is_misread || stored.contents) {
    job.objects.settle(object, is_misread ? mismatch_of(stored) : stored.contents);
    object.unread = is_misread || stored.is_unread;
    return object;
  }
  const auto& kept = stored.task.value();
  auto task = make_pooled<task_record>();
  task->spec = {.id = stored.id,
                .parent = stored.parent,
                .kind = stored.kind,
                .arguments_stored = kept.arguments_stored,
                .is_told = kept.is_told,
                .function = function,
                .priority = kept.priority,
                .actor = kept.actor,
                .root = stored.id,
                .settings = kept.settings,
                .inputs = kept.inputs,
                .contains = kept.contains,
                .arguments = kept.arguments,
                .terms = kept.terms};
  task->attempt = stored.kind == task_kind::function ? 1 : 0;
  task->more().code = std::make_shared<portable_code>(portable_code{stored.code, stored.mark});
  job.tasks.begin(object, std::move(task));
  return object;
}

value_ptr portable_value(object_layer& job, object_record& settled) {
  if (const auto problem = settled.obstacle())
    return failed_value(portable(failure_in(*problem)));
  const auto& contents = settled.contents;
  if (!is_stored(contents))
    return contents;
  if (contents->stored_size > limits::durable_value_bytes)
    throw error(too_large(contents->stored_size, limits::durable_value_bytes));
  const bool is_here = job.copies.is_on_driver(settled);
  if (const auto bytes = is_here ? job.settings.read_own(settled.id) : std::nullopt)
    return std::make_shared<value>(
        value{.bytes = std::string(bytes->data), .contains = contents->contains});
  if (is_here || settled.unreplicable())
    throw error("is large, and its durable actor's host could not take a copy");
  settled.lost() ? job.copies.request_rebuild(settled) : job.copies.replicate(settled);
  return nullptr;
}

} // namespace troupe::lineage
