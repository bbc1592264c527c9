#include "lineage/detached/head_requests.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;

bool head_requests::can_detach() {
  if (!job_.settings.has_head && !std::exchange(warned_, true))
    job_.warn("there is no cluster to keep a detached actor, so it ends with this program");
  return job_.settings.has_head;
}

void head_requests::order_call(object_record& call) {
  if (auto error = job_.placement.await_inputs(call, input_need::on_driver))
    return job_.actors.calls.end(call, std::move(error));
  const auto& spec = call.task->spec;
  held_[spec.actor][caller_of(spec)].push_back(call.id);
  release_calls(spec.actor, caller_of(spec));
}

void head_requests::release_calls(actor_id id, object_id caller) {
  auto& held = held_[id];
  job_.actors.calls.release(held, caller, [this](object_record& call) { send(call); });
  if (held.empty())
    held_.erase(id);
}

void head_requests::send(object_record& call) {
  const auto& spec = call.task->spec;
  const auto refuse = [&](const std::string& why) {
    job_.actors.calls.end(
        call, failed_value(failure_of(spec, failure_kind::refused, "was refused: " + why)));
  };
  if (!job_.settings.has_head)
    return refuse("this program runs on no cluster");
  if (!job_.head.trouble().empty() && spec.kind != task_kind::stop)
    return refuse(job_.head.trouble());
  const auto inputs = job_.placement.inputs_of(*call.task);
  std::uint64_t bytes = 0;
  for (const auto& each : inputs) {
    if (!std::ranges::all_of(each->contains, is_detached))
      return refuse(std::string("an argument ") + holds_a_ref);
    bytes += each->bytes.size() + each->stored_size;
  }
  if (bytes > limits::detached_value_bytes)
    return refuse("its list of arguments " + too_large(bytes, limits::detached_value_bytes));

  request made{call.id, spec.actor, {spec.kind, portable_name_of(spec.function)}, spec.settings};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    auto argument =
        is_stored(inputs[i]) ? job_.settings.read_own(spec.inputs[i]) : inputs[i]->bytes;
    if (!argument)
      return refuse("a large argument could not be copied to the driver");
    made.call.arguments.push_back(std::move(*argument));
  }
  if (spec.kind == task_kind::detach) {
    made.type = find_function(spec.function)->actor_type->name();
    job_.actors.warn_if_unrecoverable(spec);
  }
  job_.actors.detached.send_observations();
  call.task->admit();
  job_.head.send(std::move(made), job_.now);
}

void head_requests::on(link_id, answered&& record) {
  if (job_.head.finish(record.id))
    job_.actors.calls.end(job_.objects.at(record.id), std::move(record.result));
}

void head_requests::on(link_id head, head_reached&& record) {
  job_.head.reached(head, std::move(record.trouble), job_.now);
  head_changed();
}

void head_requests::head_lost() {
  job_.head.lost(job_.now);
  head_changed();
}

void head_requests::head_changed() {
  job_.slots.head_changed();
  if (!job_.head.answers())
    for (const auto& [token, action] : std::exchange(echoes_, {}))
      action();
}

std::string head_requests::trouble() const {
  return job_.head.trouble().empty() ? "" : ": " + job_.head.trouble();
}

void head_requests::tick() {
  for (const auto id : job_.head.expire(job_.now)) {
    auto& call = job_.objects.at(id);
    const auto text =
        fmt::format("has had no answer from the head for {} s, and may or may not take effect{}",
                    limits::placement_wait.count(), trouble());
    job_.actors.calls.end(
        call, failed_value(failure_of(call.task->spec, failure_kind::cluster_unreachable, text)));
  }
}

void head_requests::flush() {
  job_.actors.detached.flush();
  if (!job_.actors.detached.needs_receipts())
    job_.head.confirm();
  if (const auto link = job_.head.link(); link && !job_.head.out.empty())
    job_.outside.tell_head(*link, job_.head.out);
}

void head_requests::after_echo(bool farewell, std::function<void()> action) {
  if (!job_.head.answers())
    return action();
  echoes_.emplace(++last_echo_, std::move(action));
  job_.head.out.add(head_echo{last_echo_, farewell});
}

void head_requests::after_commit(std::function<void()> action) {
  auto& reporter = job_.actors.detached;
  if (!reporter.actor())
    return action();
  reporter.flush();
  reporter.send_observations();
  commits_.emplace(++last_echo_, std::move(action));
  job_.head.out.add(head_echo{last_echo_, false});
}

void head_requests::on(link_id, head_echoed&& record) {
  for (auto* each : {&echoes_, &commits_})
    if (const auto waiting = each->extract(record.token))
      waiting.mapped()();
}

/// The directory does not change while the head is down, so the last one serves then.
void head_requests::find(const requester<found_actor>& by, std::string name) {
  after_echo(false, [this, by, name = std::move(name)] {
    found_actor answer;
    if (!directory_)
      answer.problem =
          failed_value({failure_kind::cluster_unreachable,
                        "the head has not said which detached actors there are" + trouble()});
    else if (const auto found = directory_->actors.find(name); found != directory_->actors.end())
      answer = {.id = found->second.id, .type = found->second.type};
    job_.nodes.reply(by, answer);
  });
}

} // namespace troupe::lineage
