// This job's use of detached actors, which all goes through the head.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

bool tracker::can_detach() {
  if (!settings_.has_head && !std::exchange(warned_of_detaching_, true))
    warn("there is no cluster to keep a detached actor, so it ends with this program");
  return settings_.has_head;
}

void tracker::order_request(object_record& call) {
  if (!await_inputs(call))
    return;
  const auto& spec = call.task->spec;
  held_requests_[{spec.actor, spec.parent}].push_back(call.id);
  release_requests(spec.actor, spec.parent);
}

void tracker::release_requests(actor_id id, object_id caller) {
  const auto queue = held_requests_.find({id, caller});
  if (queue == held_requests_.end())
    return;
  for (auto& calls = queue->second; !calls.empty(); calls.pop_front()) {
    auto* call = find(calls.front());
    if (call == nullptr || !call->task)
      continue;
    if (call->task->missing > 0)
      return;
    send_request(*call);
  }
  held_requests_.erase(queue);
}

void tracker::send_request(object_record& call) {
  const auto& spec = call.task->spec;
  const auto refuse = [&](const std::string& why) {
    settle(call, failed_value(failure_of(spec, failure_kind::refused, "was refused: " + why)));
  };
  if (!settings_.has_head)
    return refuse("this program runs on no cluster");
  if (!head_.trouble().empty())
    return refuse(head_.trouble());
  const auto inputs = inputs_of(*call.task);
  std::uint64_t bytes = 0;
  for (const auto& each : inputs) {
    if (!std::all_of(each->contains.begin(), each->contains.end(), is_detached))
      return refuse(std::string("an argument ") + holds_a_ref);
    bytes += each->bytes.size() + each->stored_size;
  }
  if (bytes > limits::detached_value_bytes)
    return refuse("its list of arguments " + too_large(bytes, limits::detached_value_bytes));

  request wish{call.id, spec.actor, {spec.kind, portable_name_of(spec.function)}, spec.settings};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    auto argument = is_stored(inputs[i]) ? settings_.read_own(spec.inputs[i]) : inputs[i]->bytes;
    if (!argument)
      return refuse("a large argument could not be copied to the driver");
    wish.call.arguments.push_back(std::move(*argument));
  }
  if (spec.kind == task_kind::detach) {
    wish.type = find_function(spec.function)->actor_type->name();
    warn_if_unrecoverable(spec);
  }
  if (kept_)
    for (const auto& each : std::exchange(kept_->told, {}))
      head_.out.add(each);
  call.task->state = task_state::admitted;
  head_.send(std::move(wish), now_);
}

void tracker::from_head(link_id link, head_reached&& record) {
  head_.reached(link, std::move(record.trouble), now_);
  allocations_.head_changed();
  answer_echoes_if_silent();
}

void tracker::from_head(link_id, directory&& record) { directory_ = std::move(record); }

void tracker::from_head(link_id, answered&& record) {
  if (head_.finish(record.id))
    settle(*find(record.id), std::move(record.result));
}

void tracker::flush_to_head() {
  if (kept_)
    report_progress();
  // Between calls, only tasks make requests, and no later home runs those again.
  const auto is_between_calls = [&] {
    const auto* object = find(kept_->id_of(0));
    return object != nullptr && !stopped_ && !kept_->unsaved && object->actor->admitted.empty();
  };
  if (!kept_ || !kept_->needs_receipts || is_between_calls())
    head_.confirm();
  if (const auto link = head_.link(); link && !head_.out.empty())
    outside_.tell_head(*link, head_.out);
}

void tracker::head_lost() {
  head_.lost(now_);
  allocations_.head_changed();
  answer_echoes_if_silent();
}

void tracker::expire_requests() {
  for (const auto id : head_.expire(now_)) {
    auto& call = *find(id);
    settle(call,
           failed_value(failure_of(
               call.task->spec, failure_kind::cluster_unreachable,
               fmt::format(
                   "has had no answer from the head for {} s, and may or may not take effect{}{}",
                   limits::placement_wait.count(), head_.trouble().empty() ? "" : ": ",
                   head_.trouble()))));
  }
}

void tracker::after_echo(bool farewell, std::function<void()> action) {
  if (!head_.answers())
    return action();
  echoes_.emplace(++last_echo_, std::move(action));
  head_.out.add(head_echo{last_echo_, farewell});
}

void tracker::from_head(link_id, head_echoed&& record) {
  if (const auto waiting = echoes_.extract(record.token))
    waiting.mapped()();
}

void tracker::answer_echoes_if_silent() {
  if (!head_.answers())
    for (const auto& [token, action] : std::exchange(echoes_, {}))
      action();
}

/// The directory does not change while the head is down, so the last one serves then.
void tracker::find_detached(const asker& by, std::string name) {
  after_echo(false, [this, by, name = std::move(name)] {
    if (!directory_)
      return reply(
          by, found_actor{.problem = failed_value(
                              {.kind = failure_kind::cluster_unreachable,
                               .text = "the head has not said which detached actors there are" +
                                       (head_.trouble().empty() ? "" : ": " + head_.trouble())})});
    const auto found = directory_->actors.find(name);
    reply(by, found == directory_->actors.end()
                  ? found_actor{}
                  : found_actor{.id = found->second.id, .type = found->second.type});
  });
}

} // namespace troupe::lineage
