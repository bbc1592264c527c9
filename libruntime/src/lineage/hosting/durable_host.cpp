#include "lineage/hosting/durable_host.hpp"

#include "lineage/control/work_router.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

std::string arguments_of(std::string address, portable_call& call) {
  portable_arguments all{std::move(address)};
  all.parts.assign(std::move_iterator(call.arguments.begin()),
                   std::move_iterator(call.arguments.end()));
  return codec::encode(all);
}

/// The error for a method that this program lacks.
failure lack_of(failure_kind kind, const portable_call& call, function_id constructor) {
  return {.kind = kind,
          .text = why_no_method(call, constructor),
          .subject = task_kind::call,
          .name = call.code.shown};
}

/// Gives a rerun what an earlier one was told, as if it had been in this tracker.
void retell(const job_context& job, std::shared_ptr<journal>& steps, replay_cursor& cursor,
            observed told) {
  (steps ? steps : steps = std::make_shared<journal>())
      ->write(job.settings.disk, {told.step, told.digest, nullptr, std::move(told.answer)});
  cursor.high = std::max(cursor.high, told.step);
  steps->note_effect(told.step);
}

} // namespace

void durable_host::on(link_id from, host_group&& record) {
  owner_ = from;
  // A new entity is made as this program makes it, whichever program made the first.
  if (const auto own =
          record.origin.is_entity ? origin_of_entities(record.origin.type) : std::nullopt)
    record.origin.constructor = own->constructor;
  auto settings = std::make_shared<task_settings>(record.origin.settings);
  settings->node = settings->node.empty() ? record.node : settings->node;
  groups_[record.group] = {record.group, record.origin, std::move(settings),
                           constructor_for(record.origin, nullptr),
                           constructor_for(record.origin, carried_value())};
}

std::string durable_host::address_of(const adopt& record) const {
  const auto& origin = groups_.at(record.group).origin;
  return address{record.group, origin.is_entity ? origin.type : std::string_view(), record.key}
      .bytes();
}

void durable_host::on(link_id, adopt&& record) {
  if (job_.durable.is_closed)
    return;
  if (const auto stay = record.stay; !remains_.empty() && has_remains(address_of(record)))
    arrivals_.emplace(stay, arrival{std::move(record), {}, job_.now});
  else
    admit(std::move(record));
}

bool durable_host::has_remains(const std::string& address) {
  const auto found = remains_.find(address);
  if (found == remains_.end())
    return false;
  std::erase_if(found->second, [this](object_id id) {
    if (auto* object = job_.objects.find(id); object != nullptr && object->dormant)
      garbage_.erase(*object);
    const auto* object = job_.objects.find(id);
    if ((object != nullptr && !object->placeholder) || job_.tasks.open_roots.contains(id))
      return false;
    abandoned_.erase(id);
    return true;
  });
  if (!found->second.empty())
    return true;
  remains_.erase(found);
  return false;
}

bool durable_host::admit_arrivals() {
  bool has_admitted = false;
  for (auto next = arrivals_.begin(); next != arrivals_.end();) {
    const auto place = next++;
    const bool must_wait = has_remains(address_of(place->second.stored));
    if (must_wait && job_.now - place->second.since < 2 * limits::hurried_destructor)
      continue;
    const auto stay = place->first;
    auto [stored, calls, since, pauses] = std::move(arrivals_.extract(place).mapped());
    admit(std::move(stored), must_wait ? "cannot be loaded again while its earlier refs are held, "
                                         "as by a global variable or a thread"
                                       : "");
    for (auto& each : calls)
      on({}, std::move(each));
    if (pauses)
      on({}, pause_actor{stay});
    has_admitted = true;
  }
  return has_admitted;
}

void durable_host::admit(adopt&& record, const std::string& obstacle) {
  auto& reports = job_.durable;
  auto& who = reports.add(record.stay);
  who.group = &groups_.at(record.group);
  who.address = address_of(record);
  who.row_prefix = std::move(record.row_prefix);
  who.was_constructed = record.constructed_before;
  who.stored = std::make_unique<adopt>(std::move(record));
  reports.name(who, job_.fresh_id());
  if (!obstacle.empty())
    return reports.end(who, sequel::failed,
                       death_of(who.group->origin, obstacle, address::in(who.address).key));
  if (!who.stored->parts.empty())
    restore_parts(who);
  for (const auto& [request, promise] : who.stored->replies)
    reports.await_reply(who, request, promise);
  // Only an actor keeps the finished steps of its started call.
  if (who.stored->starts || who.started)
    start_actor(who);
}

void durable_host::restore_parts(resident& who) {
  auto& reports = job_.durable;
  const auto& stored = *who.stored;
  auto& news = reports.news_of(who);
  std::vector<std::pair<std::uint64_t, stored_step>> steps;
  std::vector<observed> told;
  for (const auto& [key, bytes] : std::exchange(who.stored->parts, {})) {
    const auto kind = part_kind{key.at(0)};
    if (kind == part_kind::step)
      steps.emplace_back(number_in_key(key, 1), codec::decode<stored_step>(bytes));
    else if (kind == part_kind::observation)
      told.push_back(codec::decode<observed>(bytes));
    else
      who.started = std::make_unique<started_call>(codec::decode<started_call>(bytes));
  }
  // Its owner has failed that call since.
  if (who.started && (who.started->request != task_id{} ? who.started->request != stored.next_call
                                                        : stored.checkpoint != nullptr)) {
    news.parts.push_back({started_key()});
    news.parts.push_back({observation_key(who.started->local), std::nullopt, true});
    who.started.reset();
  }
  if (who.started)
    reports.name(who, who.started->local);
  auto& kept = reports.steps_of(who);
  for (auto& [serial, each] : steps) {
    const bool is_of_running_call =
        who.started && each.parent == who.local && each.step > who.started->first_step;
    // Its calls to one actor keep their order.
    each.parent = who.local;
    each.step = is_of_running_call ? each.step : 0;
    kept.restore(serial, each, is_of_running_call);
    reports.note_step(who, each.id);
  }
  kept.connect();
  if (stored.checkpoint)
    kept.set_state(stored.checkpoint->contains);
  for (auto& each : told) {
    if (each.parent == who.local)
      who.observations.push_back(std::move(each));
    else if (auto* task = job_.objects.find_unfinished(each.parent))
      retell(job_, task->task->steps, task->task->cursor, std::move(each));
  }
  for (const auto& [serial, each] : steps) {
    auto* const object = job_.objects.find_unfinished(each.id);
    if (object == nullptr)
      continue;
    const auto& task = each.task.value();
    if (task.is_released) {
      job_.builtins.calls.due.push_back(each.id);
      object->task->attempt = 1;
      object->task->defer();
    } else if (task.due != never) {
      const std::chrono::nanoseconds left(task.due - job_.wall);
      job_.builtins.resume(*object, job_.now + left, task.beats);
    } else {
      reports.to_start.push_back(each.id);
    }
    // A promise whose key is gone is broken as that is freed.
    if (task.terms && task.terms->does == builtin::promise)
      job_.objects.find_or_lost(task.terms->target);
  }
  if (!stored.checkpoint && !who.started)
    reports.forget_state(who);
}

std::optional<segment> durable_host::stored_segment(resident& who, function_id constructor) {
  const auto first_step = who.started ? who.started->first_step : 0;
  segment made{.checkpoint = who.stored->checkpoint, .first_step = first_step};
  for (const auto& [bytes, digest] : who.stored->calls) {
    auto call = codec::decode<portable_call>(bytes);
    const auto method = job_.code.method_for(call, constructor);
    if (method == no_function) {
      job_.durable.end(who, sequel::failed, lack_of(failure_kind::actor_died, call, constructor));
      return std::nullopt;
    }
    made.calls.append(job_.settings.disk, logged_call{.id = job_.fresh_id(),
                                                      .function = method,
                                                      .arguments = arguments_of({}, call),
                                                      .first_step = first_step,
                                                      .last_step = first_step,
                                                      .digest = digest});
  }
  return made;
}

bool durable_host::start_actor(resident& who) {
  const auto& group = *who.group;
  const auto checkpoint = who.stored->checkpoint;
  const auto constructor = !checkpoint ? group.maker
                           : has_field_names(*checkpoint)
                               ? group.loader
                               : constructor_for(group.origin, checkpoint);
  if (constructor == no_function) {
    job_.durable.end(who, sequel::failed,
                     death_of(group.origin, why_no_constructor(group.origin, checkpoint),
                              address::in(who.address).key));
    return false;
  }
  auto first = checkpoint ? stored_segment(who, constructor) : std::nullopt;
  if (who.is_over)
    return false;
  who.needs_save = group.keeps_state() && (!checkpoint || who.stored->saves_first);
  who.stored.reset();
  auto call = checkpoint ? portable_call{} : group.origin.constructor;
  auto task = make_pooled<task_record>();
  task->spec = {.id = who.local,
                .kind = task_kind::construct,
                .function = constructor,
                .settings = group.settings,
                .arguments = arguments_of(who.address, call)};
  auto& object = job_.objects.create(who.local).first;
  ++object.pins;
  object.is_hosted = true;
  if (!checkpoint && !who.started) {
    job_.tasks.begin(object, std::move(task));
    job_.actors.create(object);
    return true;
  }
  auto& actor = *(object.actor = std::make_unique<actor_record>());
  actor.origin = std::move(task->spec);
  actor.constructed = checkpoint != nullptr;
  if (checkpoint)
    object.contents = carried_value({});
  job_.actors.logs.open(actor, std::move(first));
  if (who.started) {
    auto& part = actor.log.newest();
    part.first_step = actor.next_step = who.started->first_step;
    actor.cursor.high = who.started->last_step;
    (part.steps = std::make_shared<journal>())->note_effect(actor.cursor.high);
    for (auto& each : std::exchange(who.observations, {}))
      retell(job_, part.steps, actor.cursor, std::move(each));
    job_.steps.adopt_children(who.local, actor.next_step, actor.cursor.high, part.steps);
  }
  job_.actors.lives.start(object);
  return true;
}

void durable_host::on(link_id, delivered&& record) {
  if (const auto waiting = arrivals_.find(record.stay); waiting != arrivals_.end())
    return waiting->second.calls.push_back(std::move(record));
  auto* const who = job_.durable.find(record.stay);
  if (who == nullptr || who->is_over || who->has_exited || job_.durable.is_closed)
    return;
  if (const auto timer = record.own_timer;
      timer != task_id{} &&
      (job_.objects.find_unfinished(timer) == nullptr || (who->stored && !who->stored->checkpoint)))
    return job_.durable.news_of(*who).results.push_back(
        {record.request, failed_value({failure_kind::cancelled, "a deferred call was cancelled"})});
  auto call = codec::decode<portable_call>(record.call);
  const bool is_stop = call.kind == task_kind::stop;
  if (is_stop && who->stored && !who->stored->checkpoint)
    return job_.durable.exited(*who, death_of(who->group->origin, "has been stopped"));
  if (who->stored && !start_actor(*who))
    return;
  // It may have failed at once.
  if (who->is_over)
    return;
  const auto constructor = job_.objects.at(who->local).actor->origin.function;
  const auto method = is_stop ? no_function : job_.code.method_for(call, constructor);
  if (!is_stop && method == no_function)
    return job_.durable.news_of(*who).results.push_back(
        {record.request, failed_value(lack_of(failure_kind::refused, call, constructor))});
  auto task = make_pooled<task_record>();
  task->spec = {.id = counterpart_of(record.request),
                .kind = call.kind,
                .function = method,
                .actor = who->local,
                .arguments = arguments_of({}, call)};
  task->again = record.again;
  task->attempt = record.again ? 1 : 0;
  // A call that has had no effect may be sent again while its first record is still about.
  auto& object = job_.objects.create(task->spec.id).first;
  if (const auto earlier = std::exchange(object.contents, nullptr))
    for (const auto id : earlier->contains)
      job_.objects.unpin(id);
  object.digest = 0;
  object.is_hosted = true;
  job_.tasks.begin(object, std::move(task));
  job_.actors.order_call(object);
}

void durable_host::on(link_id, progress_stored&& record) {
  if (auto* const who = job_.durable.find(record.stay))
    job_.durable.acknowledged(*who);
}

void durable_host::on(link_id, revive&& record) {
  if (auto* const who = job_.durable.find(record.stay))
    who->has_exited = false;
}

void durable_host::on(link_id, pause_actor&& record) {
  if (const auto waiting = arrivals_.find(record.stay); waiting != arrivals_.end())
    return void(waiting->second.pauses = true);
  auto* const who = job_.durable.find(record.stay);
  if (who == nullptr || who->is_over)
    return;
  auto* const object = job_.objects.find(who->local);
  who->pauses = true;
  if (object == nullptr || object->actor->phase() != actor_phase::serving)
    job_.durable.paused(*who);
  else if (!object->actor->leaving())
    job_.actors.lives.shut_down(*object, shutdown_mode::moving);
}

void durable_host::abort(task_id id) {
  auto* const object = job_.objects.find_unfinished(id);
  if (object == nullptr)
    return;
  work_router(job_).abort(*object, failure_of(object->task->spec, failure_kind::cancelled,
                                              "was cancelled with its durable actor"));
}

void durable_host::on(link_id, unload&& record) {
  arrivals_.erase(record.stay);
  auto* const who = job_.durable.find(record.stay);
  if (who == nullptr)
    return;
  const auto local = who->local;
  auto& remains = remains_[who->address];
  bool has_descendants = false;
  for (const auto id : job_.durable.remove(*who)) {
    remains.push_back(id);
    const auto open = job_.tasks.open_roots.find(id);
    if (open == job_.tasks.open_roots.end())
      continue;
    abandoned_.insert(id);
    job_.durable.to_abort.push_back(id);
    has_descendants =
        has_descendants || open->second > 1 || job_.objects.find_unfinished(id) == nullptr;
  }
  if (has_descendants)
    for (const auto& [id, each] : job_.objects.all())
      if (each->task && !each->actor && is_abandoned(each->task->spec.root))
        job_.durable.to_abort.push_back(id);
  auto* const object = job_.objects.find(local);
  if (object == nullptr || !object->actor)
    return;
  remains.push_back(local);
  job_.objects.unpin(local);
  if (object->is_live_actor())
    job_.actors.lives.end_actor_now(
        *object,
        failed_value(failure_of(object->actor->origin, failure_kind::cancelled, "was unloaded")),
        shutdown_mode::muted);
}

void durable_host::tick() {
  for (auto next = remains_.begin(); next != remains_.end();)
    has_remains(std::string((next++)->first));
}

void durable_host::flush() {
  if (auto& out = job_.durable.out; owner_ && !out.empty())
    job_.outside.tell_owner(*owner_, out);
}

} // namespace troupe::lineage
