// The home of a detached actor. Within this job it is an ordinary actor, whose calls come from the
// head. The head must always have what it takes to bring it back: a checkpoint, and the calls
// since.
#include <algorithm>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

value_ptr carried(std::string bytes) {
  return std::make_shared<value>(value{.bytes = std::move(bytes)});
}

/// Continues a sentence about a function that `function_named` did not find.
std::string why_missing(const portable_name& code, function_id constructor) {
  if (function_named(code, constructor, false) != no_function)
    return "has other types in the detached actor's program: a field or a result differs";
  return constructor == no_function
             ? "is never spawned by its program, or not with these types of arguments"
             : "is not in the detached actor's program with these parameters; that program must "
               "call it, or name it in troupe::expose";
}

} // namespace

std::shared_ptr<task_record> tracker::make_kept_task(std::uint64_t position, portable_call&& call,
                                                     function_id function) {
  auto made = std::make_shared<task_record>();
  made->spec = {.id = kept_->id_of(position),
                .kind = position == 0 ? task_kind::construct : call.kind,
                .function = function,
                .actor = position == 0 ? actor_id{} : kept_->id_of(0)};
  for (auto& bytes : call.arguments) {
    auto& argument = create(kept_->argument_ids.next()).first;
    settle(argument, carried(std::move(bytes)));
    made->spec.inputs.push_back(argument.id);
  }
  return made;
}

void tracker::from_head(link_id, adopt&& record) {
  kept_ = std::make_unique<kept_actor>(
      kept_actor{record.actor, id_source({record.actor.high, UINT64_MAX})});
  kept_->news.step = record.step;
  kept_->constructed = record.constructed_before;
  kept_->needs_receipts = record.settings.plan.state == recover::state;
  const auto give_up_on = [&](task_kind subject, const portable_name& code, function_id owner) {
    end_keeping(sequel::failed, {.kind = failure_kind::actor_died,
                                 .text = why_missing(code, owner),
                                 .subject = subject,
                                 .name = code.shown});
  };
  const auto constructor = kept_->constructor =
      function_named(record.constructor.code, no_function);
  if (constructor == no_function)
    return give_up_on(task_kind::construct, record.constructor.code, no_function);
  call_log log;
  log.add({.checkpoint = record.checkpoint, .first_step = record.step});
  for (auto& [call, digest] : record.calls) {
    logged_call entry{kept_->argument_ids.next(),
                      function_named(call.code, constructor),
                      {},
                      {},
                      {},
                      false,
                      0,
                      record.step,
                      record.step,
                      digest};
    if (entry.function == no_function)
      return give_up_on(task_kind::call, call.code, constructor);
    entry.inputs.resize(call.arguments.size());
    for (auto& bytes : call.arguments)
      entry.values.push_back(carried(std::move(bytes)));
    log.newest().calls.append(settings_.disk, entry);
  }

  auto task = make_kept_task(0, std::move(record.constructor), constructor);
  task->spec.settings = std::make_shared<task_settings>(std::move(record.settings));
  auto& object = create(task->spec.id).first;
  ++object.pins;
  kept_->unsaved = !record.checkpoint && kept_->needs_receipts;
  if (!record.checkpoint && record.told.empty()) {
    begin_task(object, std::move(task));
    return create_actor(object);
  }
  auto& actor = *(object.actor = std::make_unique<actor_record>());
  actor.origin = std::move(task->spec);
  if (record.checkpoint) {
    object.contents = carried({});
    actor.constructed = true;
    actor.next_step = actor.progress.high = record.step;
    log.charge(record.checkpoint->bytes.size() + log.newest().calls.bytes());
    actor.log = std::move(log);
    ++logs_;
  } else {
    open_log(actor);
  }
  for (auto& each : record.told) {
    auto& steps = actor.log.newest().steps;
    (steps ? steps : steps = std::make_shared<journal>())
        ->write(settings_.disk, {each.step, each.digest, nullptr, std::move(each.answer)});
    actor.progress.high = each.step;
  }
  restart_actor(object);
}

void tracker::from_head(link_id, delivered&& record) {
  const auto& code = record.call.code;
  const bool is_stop = record.call.kind == task_kind::stop;
  const auto method = is_stop ? no_function : function_named(code, kept_->constructor);
  if (!is_stop && method == no_function) {
    kept_->news.results.push_back({record.position,
                                   failed_value({.kind = failure_kind::refused,
                                                 .text = why_missing(code, kept_->constructor),
                                                 .subject = task_kind::call,
                                                 .name = code.shown}),
                                   0});
    return;
  }
  auto task = make_kept_task(record.position, std::move(record.call), method);
  task->again = record.again;
  task->attempt = record.again ? 1 : 0;
  auto& call = create(task->spec.id).first;
  begin_task(call, std::move(task));
  order_call(call);
}

void tracker::kept_call_ended(object_record& call) {
  call.unread = false;
  const auto& actor = *find(kept_->id_of(0))->actor;
  // The head answers the calls of an actor that has ended.
  if (actor.death || actor.fate)
    return;
  kept_->news.results.push_back({call.id.low,
                                 is_failure(call.contents)
                                     ? failed_value(portable(failure_in(*call.contents)))
                                     : call.contents,
                                 call.digest});
  kept_->news.step = actor.next_step;
}

void tracker::on(node_index from, save_follows&& record) {
  if (actor_on(from, record.id) == nullptr)
    return;
  report_progress();
  kept_->unsaved = true;
}

void tracker::kept_actor_saved(const actor_record& actor, const checkpointed& record) {
  auto& news = kept_->news;
  if (record.state) {
    kept_->unsaved = false;
    kept_->constructed = true;
    news.checkpoint = record.state;
    std::erase_if(kept_->told, [&](const auto& each) { return each.step <= actor.next_step; });
    news.step = actor.next_step;
    report_progress();
    // Until now, a restart of the head would have had the actor make those requests again.
    if (actor.progress.high == actor.next_step)
      head_.confirm();
    return;
  }
  if (!std::exchange(kept_->unsaved, false))
    return;
  if (!kept_->constructed)
    return end_keeping(sequel::failed, actor.death_by("could not be saved: " + record.problem));
  const auto ran = std::find_if(news.results.begin(), news.results.end(),
                                [](const auto& each) { return each.digest != 0; });
  if (ran == news.results.end())
    return;
  auto cause = portable(
      actor.death_by("could not be saved after this call, which is undone: " + record.problem));
  cause.kind = failure_kind::refused;
  *ran = {ran->position, failed_value(cause), 0};
  end_keeping(sequel::rewind, {});
}

void tracker::kept_actor_ended(const actor_record& actor) {
  if (kept_->unsaved && !kept_->exited)
    kept_->news.results.clear();
  end_keeping(kept_->exited ? sequel::exited : sequel::failed, failure_in(*actor.death));
}

void tracker::end_keeping(sequel then, const failure& cause) {
  kept_->news.then = then;
  kept_->news.cause = portable(cause);
  kept_->unsaved = false;
  report_progress();
  // The head ends this process.
  stopped_ = true;
}

void tracker::report_progress() {
  auto& news = kept_->news;
  if (stopped_ || kept_->unsaved ||
      (news.results.empty() && !news.checkpoint && news.then == sequel::none &&
       !std::exchange(kept_->newly_serving, false)))
    return;
  head_.out.add(news);
  news = {.step = news.step};
}

} // namespace troupe::lineage
