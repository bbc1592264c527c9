#include "lineage/builtins/promises.hpp"

namespace troupe::lineage {

using namespace protocol;

object_record* promises::find_unset(task_id promise) const {
  auto* object = job_.objects.find_unfinished(promise);
  return object != nullptr && object->task->spec.inputs.empty() ? object : nullptr;
}

void promises::set(const task_spec& setting) {
  auto* promise = find_unset(setting.terms->target);
  if (promise == nullptr)
    return;
  if (setting.arguments_stored) {
    job_.objects.pin(promise->task->spec.inputs.emplace_back(setting.inputs.back()));
    return advance(*promise);
  }
  const bool fails = setting.terms->does == builtin::reject;
  waits_.end(*promise,
             std::make_shared<value>(value{.kind = fails ? value_kind::failed : value_kind::carried,
                                           .bytes = setting.arguments,
                                           .contains = setting.contains}));
}

void promises::abandon(task_id promise) {
  if (auto* unset = find_unset(promise)) {
    waits_.fail(*unset, failure_kind::broken_promise,
                "was never set, and its last holder has dropped it or ended");
    unset->unread = false;
  }
}

object_record* promises::source_of(const task_spec& spec) const {
  if (spec.terms->does == builtin::promise)
    return spec.inputs.empty() ? nullptr : &job_.objects.at(spec.inputs.front());
  auto& target = job_.objects.at(spec.terms->target);
  return spec.terms->does == builtin::unwrap && target.contents && !is_failure(target.contents)
             ? &job_.objects.at(target.contents->contains.at(0))
             : &target;
}

void promises::pass_on(object_record& object, value_ptr outcome) {
  if (const auto& terms = *object.task->spec.terms; terms.does == builtin::unwrap) {
    auto& outer = job_.objects.at(terms.target);
    outer.unwrapped = !is_failure(outer.contents);
    if (outer.unwrapped && is_failure(outcome))
      if (const auto cause = failure_in(*outcome);
          cause.kind == failure_kind::broken_promise && cause.subject == task_kind::builtin)
        outcome = failed_value({.kind = cause.kind,
                                .text = "gave a promise that " + cause.text,
                                .subject = outer.maker_kind,
                                .function = outer.maker});
  }
  waits_.end(object, std::move(outcome));
}

void promises::advance(object_record& object) {
  auto* source = source_of(object.task->spec);
  if (source == nullptr)
    return;
  if (!source->contents)
    return waits_.wait_for(object, *source);
  // A mere copy may take longer than the deadline, and a rebuild may not.
  if (!source->lost())
    waits_.clear_alarm(object.id);
  if (auto problem = source->obstacle()) {
    source->unread = false;
    return pass_on(object, std::move(problem));
  }
  // No task could make it again under this id, so a large value comes by way of the driver.
  if (!is_stored(source->contents) || job_.copies.is_on_driver(*source)) {
    pass_on(object, source->contents);
    return job_.copies.add_replica(object, source->id);
  }
  if (source->unreplicable())
    return waits_.fail(object, failure_kind::object_lost,
                       "has a large value, and the driver could not take a copy");
  if (source->lost())
    job_.copies.request_rebuild(*source);
  else
    job_.copies.replicate(*source);
  waits_.wait_for(object, *source);
}

} // namespace troupe::lineage
