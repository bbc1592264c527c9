#include "lineage/hosting/durable_requests.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

namespace troupe::lineage {

using namespace protocol;

bool durable_requests::can_detach() {
  if (!job_.settings.has_head && !std::exchange(warned_, true))
    job_.warn("there is no cluster to keep a detached actor, so it ends with this program");
  return job_.settings.has_head;
}

void durable_requests::open_entities(const requester<std::string>& by) {
  if (job_.settings.has_head || job_.owners.registry.link())
    return job_.nodes.reply(by, {});
  openers_.push_back(by);
  if (openers_.size() == 1)
    job_.outside.open_own_state();
}

void durable_requests::on(link_id, registry_refused&& record) {
  for (const auto& each : std::exchange(openers_, {}))
    job_.nodes.reply(each, record.reason);
}

void durable_requests::on(link_id from, registry_reached&& record) {
  job_.owners.on(from, std::move(record));
  on(from, registry_refused{});
  registry_changed();
}

void durable_requests::link_lost(link_id link) {
  job_.owners.link_lost(link);
  if (ending_)
    ending_->awaited.erase(link);
  registry_changed();
}

void durable_requests::registry_changed() {
  if (!job_.owners.registry_answers())
    for (const auto& [token, action] : std::exchange(echoes_, {}))
      action();
}

void durable_requests::on(link_id, registry_echo&& record) {
  if (const auto waiting = echoes_.extract(record.token))
    waiting.mapped()();
}

/// The directory does not change while the head is down, so the last one serves then.
void durable_requests::find(const requester<found_actor>& by, std::string name) {
  auto look_up = [this, by, name = std::move(name)] {
    found_actor answer;
    const auto& trouble = job_.owners.registry_trouble();
    if (!directory_)
      answer.problem = failed_value({failure_kind::cluster_unreachable,
                                     "the head has not said which detached actors there are" +
                                         (trouble.empty() ? "" : ": " + trouble)});
    else if (const auto found = directory_->actors.find(name); found != directory_->actors.end())
      answer = {.id = found->second.id, .type = found->second.type};
    job_.nodes.reply(by, answer);
  };
  if (!job_.owners.registry_answers())
    return look_up();
  echoes_.emplace(++last_token_, std::move(look_up));
  job_.owners.registry.out.add(registry_echo{last_token_});
}

void durable_requests::order_call(object_record& call) {
  if (auto error = job_.placement.await_inputs(call, input_need::on_driver))
    return job_.actors.calls.end(call, std::move(error));
  const auto& spec = call.task->spec;
  if (call.task->missing == 0 && !held_.contains(spec.actor))
    return send(call);
  held_[spec.actor][caller_of(spec)].push_back(call.id);
  release_calls(spec.actor, caller_of(spec));
}

void durable_requests::release_calls(actor_id id, object_id caller) {
  auto& held = held_[id];
  job_.actors.calls.release(held, caller, [this](object_record& call) { send(call); });
  if (held.empty())
    held_.erase(id);
}

portable_arguments durable_requests::arguments_of(const task_record& call) const {
  const auto& spec = call.spec;
  if (!job_.settings.has_head && (is_detached(spec.actor) || !job_.owners.registry.link()))
    throw error("this program runs on no cluster");
  const auto inputs = job_.placement.inputs_of(call);
  std::uint64_t bytes = spec.arguments.size();
  bool holds_refs = !std::ranges::all_of(spec.contains, [&](object_id id) {
    return is_durable(id) || (spec.terms && id == spec.terms->target);
  });
  for (const auto& each : inputs) {
    holds_refs = holds_refs || !std::ranges::all_of(each->contains, is_durable);
    bytes += each->bytes.size() + each->stored_size;
  }
  if (holds_refs)
    throw error(std::string("an argument ") + holds_a_ref);
  if (bytes > limits::durable_value_bytes)
    throw error("its list of arguments " + too_large(bytes, limits::durable_value_bytes));
  auto all = codec::decode<portable_arguments>(spec.arguments);
  std::size_t next = 0;
  for (auto& each : all.parts) {
    if (each)
      continue;
    const auto bytes = is_stored(inputs.at(next))
                           ? job_.settings.read_own(spec.inputs[next])
                           : detail::pinned_bytes{inputs[next]->bytes, nullptr};
    if (!bytes)
      throw error("a large argument could not be copied to the driver");
    each = bytes->data;
    ++next;
  }
  return all;
}

void durable_requests::send(object_record& call) try {
  auto& task = *call.task;
  const auto& spec = task.spec;
  auto given = arguments_of(task);
  const auto& [code, mark] =
      task.extras && task.extras->code ? *task.extras->code : job_.code.of(spec.function);
  std::vector<std::string> arguments;
  arguments.reserve(given.parts.size() + 1);
  for (auto& each : given.parts)
    arguments.push_back(std::move(each).value());
  if (spec.kind != task_kind::stop)
    arguments.push_back(mark);
  task.admit();
  if (spec.kind == task_kind::detach) {
    job_.actors.warn_if_unrecoverable(spec);
    const actor_origin origin{find_function(spec.function)->actor_type->name(),
                              {task_kind::construct, code, std::move(arguments)},
                              *spec.settings};
    return job_.gate.after_commit([this, asked = detach{call.id, spec.actor, origin}]() mutable {
      if (job_.objects.find_unfinished(asked.id) != nullptr)
        job_.owners.send(std::move(asked), job_.now);
    });
  }
  const auto to =
      given.address.empty() ? address{group_of(spec.actor)} : address::in(given.address);
  request made{.group = to.group,
               .key = std::string(to.key),
               .asked = {.digest = digest_of(to.group, code, arguments)},
               .kind = spec.kind};
  codec::append(made.call, spec.kind, code, arguments);
  dispatch(spec, std::move(made), to.type);
} catch (const error& problem) {
  job_.actors.calls.end(call,
                        failed_value(failure_of(call.task->spec, failure_kind::refused,
                                                std::string("was refused: ") + problem.what())));
}

void durable_requests::read_channel(object_record& read) {
  const auto& spec = read.task->spec;
  read.task->defer();
  const auto given = codec::decode<portable_arguments>(spec.arguments);
  const auto to = address::in(given.address);
  job_.owners.send(
      {.group = to.group,
       .key = std::string(to.key),
       .asked = {read.id, job_.settings.job, spec.root != object_id{} ? "read" : ""},
       .kind = task_kind::builtin,
       .call = codec::encode(channel_read{spec.terms->target.high, spec.terms->position})},
      to.type, job_.now);
}

void durable_requests::dispatch(const task_spec& spec, request made, std::string_view type) {
  made.asked.id = spec.id;
  made.asked.job = job_.settings.job;
  if (host_.is_abandoned(spec.root))
    return job_.durable.to_abort.push_back(spec.id);
  const auto* caller = job_.durable.owner_of(spec.root);
  if (caller == nullptr && !job_.gate.is_resumable)
    return job_.owners.send(std::move(made), type, job_.now);
  if (caller == nullptr)
    return job_.gate.after_commit(sender_of(std::move(made), type));
  made.asked.backing = caller->row_prefix + caller->steps->key_of(spec.root);
  made.is_patient = spec.is_told || ((spec.root == spec.id || spec.terms) &&
                                     !caller->steps->is_of_running_call(spec.root));
  if (job_.durable.is_own_timer(spec))
    made.own_timer = spec.root;
  made.is_taken_over = job_.durable.is_taken_over(spec);
  job_.durable.before_effect(spec.root, false, sender_of(std::move(made), type));
}

std::function<void()> durable_requests::sender_of(request made, std::string_view type) {
  return [this, made = std::move(made), type = std::string(type)]() mutable {
    if (job_.objects.find_unfinished(made.asked.id) != nullptr)
      job_.owners.send(std::move(made), type, job_.now);
  };
}

void durable_requests::end(task_id id, value_ptr outcome) {
  const auto receipt = job_.owners.finish(id);
  auto& object = job_.objects.at(id);
  const auto& spec = object.task->spec;
  if (spec.kind == task_kind::builtin)
    return job_.builtins.end(object, std::move(outcome));
  if (receipt && job_.durable.owner_of(spec.root) != nullptr)
    job_.durable.answered(spec, *receipt);
  else if (receipt && !host_.is_abandoned(spec.root))
    job_.gate.after_commit([this, confirmed = *receipt] { job_.owners.send(confirmed); });
  job_.actors.calls.end(object, std::move(outcome));
}

void durable_requests::on(link_id, answered&& record) {
  if (job_.owners.awaits(record))
    end(record.id, std::move(record.result));
}

void durable_requests::on(link_id, shard_map&& record) {
  const auto absence = record.absence;
  for (const auto id : job_.owners.on(std::move(record))) {
    const auto& spec = job_.objects.at(id).task->spec;
    auto cause = failure_in(*absence);
    if (cause.name.empty())
      cause = failure_of(spec, cause.kind, cause.text);
    end(id, spec.kind == task_kind::stop &&
                    (is_detached(spec.actor) || cause.kind == failure_kind::actor_died)
                ? carried_value()
                : failed_value(cause));
  }
}

void durable_requests::tick() {
  for (const auto id : job_.owners.overdue(job_.now)) {
    const auto text = fmt::format("has had no answer for {} s, and may or may not take effect: {}",
                                  limits::placement_wait.count(), job_.owners.obstacle_of(id));
    end(id, failed_value(failure_of(job_.objects.at(id).task->spec,
                                    failure_kind::cluster_unreachable, text)));
  }
}

void durable_requests::hand_over(std::function<void()> action) {
  ending_ = {std::move(action), job_.now};
  ask_owners_to_store();
  job_.owners.take_news();
  advance_ending();
}

void durable_requests::on(link_id from, protocol::hand_over&& record) {
  if (ending_ && record.token == ending_->token)
    ending_->awaited.erase(from);
}

void durable_requests::ask_owners_to_store() {
  ending_->token = ++last_token_;
  ending_->awaited = job_.owners.broadcast(protocol::hand_over{job_.settings.job, ending_->token});
}

void durable_requests::advance_ending() {
  auto& owners = job_.owners;
  if (owners.take_news())
    ask_owners_to_store();
  const bool is_done = ending_->awaited.empty() && !owners.has_obstacles();
  if (!is_done && job_.now - ending_->since < limits::job_end)
    return;
  if (!is_done)
    job_.outside.warn(fmt::format("the job ends with calls to durable actors that have not been "
                                  "stored in {} s, and may or may not take effect",
                                  limits::job_end.count()));
  owners.broadcast(farewell{job_.settings.job});
  std::exchange(ending_, std::nullopt)->action();
}

void durable_requests::advance() {
  job_.owners.refresh(job_.now, job_.wall);
  if (ending_)
    advance_ending();
}

void durable_requests::flush() {
  auto& owners = job_.owners;
  if (const auto link = owners.registry.link(); link && !owners.registry.out.empty())
    job_.outside.tell_registry(*link, owners.registry.out);
  for (auto& [link, records] : owners.out)
    if (!records.empty())
      job_.outside.tell_owner(link, records);
}

} // namespace troupe::lineage
