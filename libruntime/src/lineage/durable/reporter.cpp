#include "lineage/durable/reporter.hpp"

#include <troupe/errors.hpp>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// As another job may be given it.
value_ptr crossing(const value_ptr& result) {
  if (is_failure(result))
    return failed_value(portable(failure_in(*result)));
  if (!std::ranges::all_of(result->contains, is_durable))
    throw error(holds_a_ref);
  return result->contains.empty() ? result : carried_value(result->bytes);
}

} // namespace

resident& reporter::add(stay_id stay) {
  auto& made = *(residents_[stay] = std::make_unique<resident>());
  made.stay = stay;
  return made;
}

void reporter::name(resident& who, actor_id local) {
  by_local_.erase(std::exchange(who.local, local));
  by_local_[local] = &who;
}

std::vector<object_id> reporter::remove(resident& who) {
  auto ids = who.steps ? who.steps->ids() : std::vector<object_id>();
  if (who.steps)
    who.steps->abandon();
  for (const auto id : ids)
    by_step_.erase(id);
  for (const auto& [promise, request] : who.replies) {
    by_promise_.erase(promise);
    job_.objects.unpin(promise);
  }
  by_local_.erase(who.local);
  residents_.erase(stay_id(who.stay));
  return ids;
}

belongings& reporter::steps_of(resident& who) {
  return *(who.steps ? who.steps : who.steps = std::make_unique<belongings>(job_));
}

resident* reporter::find_live(actor_id local) const {
  auto* who = find(local);
  return who != nullptr && !who->is_over ? who : nullptr;
}

progress& reporter::news_of(resident& who) {
  if (!who.unsent) {
    who.unsent = std::make_unique<unsent_progress>();
    dirty_.push_back(who.stay);
  }
  return who.unsent->news;
}

void reporter::after_stored(resident& who, std::function<void()> action) {
  if (who.unsent)
    who.unsent->waiting.push_back(std::move(action));
  else if (!who.unacknowledged.empty())
    who.unacknowledged.back().push_back(std::move(action));
  else
    action();
}

void reporter::acknowledged(resident& who) {
  const auto actions = std::move(who.unacknowledged.at(0));
  who.unacknowledged.erase(who.unacknowledged.begin());
  for (const auto& each : actions)
    each();
}

void reporter::serving(const actor_record& actor) {
  auto* const who = find_live(actor.origin.id);
  if (who == nullptr)
    return;
  if (!who->group->origin.is_entity)
    news_of(*who).serving = true;
  // It has exited and been restarted, with no state to save.
  if (!who->group->keeps_state() && std::exchange(who->needs_save, false))
    who->unsent->first_unsaved.reset();
  // What `after_restore` has sent.
  if (!who->needs_save && !actor.rerunning && who->steps && who->steps->has_uncovered()) {
    // Its state may name them, and has yet to be saved.
    who->steps->keep_until_saved();
    cover(*who);
    if (!who->started)
      end_call(*who);
  }
}

void reporter::exiting(const actor_record& actor) {
  if (auto* const who = find_live(actor.origin.id); who != nullptr && !actor.rollback)
    who->is_exiting = actor.plan().restarts != restart::permanent;
}

void reporter::await_save(resident& who) {
  const auto results = news_of(who).results.size();
  who.unsent->first_unsaved = who.unsent->first_unsaved.value_or(results);
  who.needs_save = true;
}

void reporter::save_follows(actor_id local) {
  if (auto* const who = find_live(local))
    await_save(*who);
}

void reporter::call_ended(const object_record& call, actor_id local) {
  auto* const who = find_live(local);
  if (who == nullptr)
    return;
  const auto& actor = *job_.objects.at(who->local).actor;
  // The owner sees to the calls of an actor that has ended.
  if (actor.death() || actor.pending_death)
    return;
  const auto request = counterpart_of(call.id);
  who->has_answered = true;
  // Its own timer has run, and can no longer be cancelled.
  if (auto* const own = who->steps ? job_.objects.find_unfinished(request) : nullptr)
    own->task->attempt = 1;
  // No entity's calls are logged, as an upgrade could not have the old program save them all.
  if (call.digest != 0 && who->group->origin.is_entity)
    await_save(*who);
  const auto& inside = call.contents->contains;
  if (inside.empty()) {
    news_of(*who).results.push_back({request, crossing(call.contents), {}, call.digest});
  } else {
    news_of(*who).results.push_back({request, nullptr, inside.front(), call.digest});
    await_reply(*who, request, inside.front());
  }
  if (who->needs_save || actor.admitted.empty() || actor.admitted.front() != call.id)
    return;
  drop_uncovered(*who);
  end_call(*who);
}

void reporter::saved(const actor_record& actor, const checkpointed& record) {
  auto* const who = find_live(record.id);
  if (who == nullptr || (!record.state && !who->needs_save))
    return;
  if (!record.state)
    return undo_call(*who, actor, record.problem);
  const auto& named = record.state->contains;
  if (!std::ranges::all_of(named, [&](object_id id) {
        return is_durable(id) || (who->steps && who->steps->can_last(id));
      }))
    return who->needs_save
               ? undo_call(*who, actor,
                           "its state holds an ordinary actor's handle, or a ref that it has not "
                           "made itself, which cannot last; use values and durable actors")
               : void();
  auto& news = news_of(*who);
  for (auto& each : news.results)
    each.digest = 0;
  news.checkpoint = record.state;
  news.serving = who->was_constructed = true;
  who->needs_save = false;
  who->unsent->first_unsaved.reset();
  if (who->steps)
    who->steps->set_state(named);
  cover(*who);
  // It may have been saved ahead of the rerun of a started call.
  if (actor.cursor.high <= actor.next_step)
    end_call(*who);
}

void reporter::undo_call(resident& who, const actor_record& actor, const std::string& why) {
  auto& results = news_of(who).results;
  const auto culprit = who.unsent->first_unsaved.value_or(results.size());
  if (!who.was_constructed || culprit == results.size())
    return end(who, sequel::failed, actor.death_by("could not be saved: " + why));
  auto cause =
      portable(actor.death_by("could not be saved after this call, which is undone: " + why));
  cause.kind = failure_kind::refused;
  results.resize(culprit + 1);
  results.back() = {results.back().request, failed_value(cause)};
  who.unsent->first_unsaved.reset();
  end(who, sequel::rewind, {});
}

void reporter::died(const actor_record& actor) {
  auto* const who = find_live(actor.origin.id);
  if (who == nullptr)
    return;
  const auto* next =
      actor.admitted.empty() ? nullptr : job_.objects.find_unfinished(actor.admitted.front());
  auto cause = failure_in(*actor.death());
  if (who->group->origin.is_entity)
    cause.name = death_of(who->group->origin, {}, address::in(who->address).key).name;
  if (!who->is_exiting && (next == nullptr || next->task->spec.kind != task_kind::stop))
    return end(*who, sequel::failed, cause);
  // Its constructor has exited, and would do so again for that call.
  if (!who->has_answered && next != nullptr && next->task->spec.kind != task_kind::stop)
    news_of(*who).results.push_back({counterpart_of(next->id), failed_value(portable(cause))});
  job_.objects.unpin(who->local);
  cover(*who);
  exited(*who, cause);
}

void reporter::exited(resident& who, const failure& cause) {
  auto& news = news_of(who);
  for (auto& each : news.results)
    each.digest = 0;
  news.checkpoint = nullptr;
  news.then = sequel::exited;
  news.cause = portable(cause);
  end_call(who);
  forget_state(who);
  who.unsent->first_unsaved.reset();
  who.needs_save = who.was_constructed = who.is_exiting = who.has_answered = false;
  who.has_exited = true;
  who.stored = std::make_unique<adopt>();
  name(who, random_id());
}

void reporter::forget_state(resident& who) {
  if (!who.steps)
    return;
  who.steps->set_state({});
  const auto own = address::in(who.address).id();
  for (const auto id : who.steps->ids())
    if (const auto* object = job_.objects.find_unfinished(id)) {
      const auto& spec = object->task->spec;
      if (is_call(spec.kind) && spec.terms && (spec.actor == own || spec.terms->repeats))
        to_abort.push_back(id);
    }
  news_of(who);
}

void reporter::paused(resident& who) { end(who, sequel::paused, {}); }

void reporter::end(resident& who, sequel then, const failure& cause) {
  auto& news = news_of(who);
  news.results.resize(who.unsent->first_unsaved.value_or(news.results.size()));
  news.then = then;
  news.cause = portable(cause);
  who.needs_save = false;
  who.is_over = true;
  drop_uncovered(who);
  if (then == sequel::failed && who.started && who.started->request == task_id{})
    end_call(who);
}

bool reporter::take_step(object_record& object, actor_id parent, std::uint64_t step) {
  auto* const who = find(parent);
  if (who == nullptr || !who->group->keeps_state())
    return false;
  steps_of(*who).add(object, parent, step);
  note_step(*who, object.id);
  return true;
}

void reporter::cover(resident& who) {
  if (!who.steps || !who.steps->has_uncovered())
    return;
  news_of(who);
  std::vector<task_id> later;
  for (const auto id : who.steps->cover())
    // Nothing comes of a builtin or a request that is not itself held up.
    if (const auto* object = job_.objects.find_unfinished(id))
      (object->task->spec.kind != task_kind::function && who.steps->can_last(id) ? to_start : later)
          .push_back(id);
  if (!later.empty())
    after_stored(who, [this, later] { std::ranges::copy(later, std::back_inserter(to_start)); });
}

void reporter::drop_uncovered(resident& who) {
  if (!who.steps)
    return;
  for (const auto id : who.steps->drop_uncovered()) {
    if (!who.steps->has(id))
      by_step_.erase(id);
    to_abort.push_back(id);
  }
}

void reporter::end_call(resident& who) {
  who.observations.clear();
  if (who.steps)
    who.steps->end_call();
  if (const auto ended = std::move(who.started)) {
    auto& news = news_of(who);
    news.started = {};
    news.parts.push_back({started_key()});
    news.parts.push_back({observation_key(ended->local), std::nullopt, true});
  }
}

void reporter::commit(actor_id local, std::function<void()> action) {
  auto* const who = find(local);
  if (who == nullptr)
    return action();
  const auto& object = job_.objects.at(local);
  const auto& actor = *object.actor;
  if (!who->group->keeps_state() || who->is_over || actor.cursor.diverged)
    return action();
  auto& news = news_of(*who);
  const bool is_in_call = actor.constructed && !actor.admitted.empty() && !object.task;
  if (is_in_call || (!actor.constructed && actor.cursor.high > actor.next_step)) {
    news.started = is_in_call ? counterpart_of(actor.admitted.front()) : task_id{};
    who->started = std::make_unique<started_call>(started_call{
        news.started, local, actor.next_step, std::max(actor.next_step, actor.cursor.high)});
    news.parts.push_back({started_key(), codec::encode(*who->started)});
    for (const auto& each : std::exchange(who->observations, {}))
      news.parts.push_back({observation_key(local, each.step), codec::encode(each)});
  }
  cover(*who);
  after_stored(*who, std::move(action));
}

object_id reporter::root_of(object_id taker) const {
  const auto* object = hosts_any() ? job_.objects.find(taker) : nullptr;
  if (object != nullptr && object->actor && !object->task && !object->actor->admitted.empty())
    object = job_.objects.find(object->actor->admitted.front());
  return object != nullptr && object->task ? object->task->spec.root : object_id{};
}

bool reporter::is_own_timer(const task_spec& call) const {
  const auto* who = call.terms ? owner_of(call.root) : nullptr;
  const auto* step = who != nullptr ? job_.objects.find_unfinished(call.root) : nullptr;
  return step != nullptr && step->task->spec.terms && call.actor == address::in(who->address).id();
}

void reporter::observed(const protocol::observed& seen) {
  if (auto* const who = find(seen.parent))
    return who->observations.push_back(seen);
  const auto root = root_of(seen.parent);
  if (auto* const who = owner_of(root))
    who->steps->observed(root, root == seen.parent ? &seen : nullptr);
}

void reporter::before_effect(object_id root, bool repeats, std::function<void()> action) {
  auto* const who = owner_of(root);
  if (who == nullptr)
    return action();
  who->steps->prepare_effect(root, repeats);
  if (const auto* object = job_.objects.find_unfinished(root);
      object != nullptr && object->task->spec.terms && !object->task->is_deferred())
    who->steps->changed(root);
  if (who->steps->has_changes())
    news_of(*who);
  after_stored(*who, std::move(action));
}

void reporter::answered(const task_spec& call, const confirm& receipt) {
  auto& who = *owner_of(call.root);
  // The receipt must be there for the earlier host.
  who.steps->answered(call.root, is_taken_over(call) ? std::nullopt : std::optional(receipt));
  if (who.steps->has_changes())
    news_of(who);
}

bool reporter::is_taken_over(const task_spec& call) const {
  return owner_of(call.root)->steps->is_restored(call.root) && !is_own_timer(call);
}

void reporter::write_to_channel(const task_spec& step) {
  if (auto* const who = owner_of(step.id))
    news_of(*who).sent.push_back({step.terms->target.high, step.terms->does == builtin::send
                                                               ? std::optional(step.arguments)
                                                               : std::nullopt});
}

void reporter::await_reply(resident& who, task_id request, object_id promise) {
  who.replies.emplace(promise, request);
  by_promise_[promise] = &who;
  job_.objects.pin(promise);
  if (who.steps)
    who.steps->use(promise);
  if (!job_.objects.at(promise).contents)
    return void(job_.objects.awaited.insert(promise));
  who.kept_promises.push_back(promise);
  news_of(who);
}

bool reporter::follow_work() {
  auto& settled = job_.objects.arrived;
  auto& ended = job_.tasks.ended_roots;
  if (settled.empty() && ended.empty())
    return false;
  for (const auto id : settled)
    if (auto* const who = find_in(by_promise_, id)) {
      who->kept_promises.push_back(id);
      news_of(*who);
    }
  for (auto* list : {&settled, &ended})
    for (const auto id : std::exchange(*list, {}))
      if (auto* const who = owner_of(id)) {
        who->steps->changed(id);
        news_of(*who);
      }
  return true;
}

void reporter::add_replies(resident& who) {
  for (const auto id : std::exchange(who.kept_promises, {})) {
    if (!who.replies.contains(id))
      continue;
    auto& promise = job_.objects.at(id);
    value_ptr result;
    try {
      const auto whole = portable_value(job_, promise);
      result = whole ? crossing(whole) : nullptr;
    } catch (const error& problem) {
      result =
          failed_value({failure_kind::refused,
                        std::string("a promise has been set, but its value ") + problem.what()});
    }
    if (!result) {
      who.kept_promises.push_back(id);
      continue;
    }
    promise.unread = false;
    by_promise_.erase(id);
    while (const auto waiting = who.replies.extract(id)) {
      who.unsent->news.replies.push_back({waiting.mapped(), result});
      job_.objects.unpin(id);
      if (who.steps)
        who.steps->stop_using(id);
    }
  }
}

bool reporter::report(resident& who) {
  auto& news = who.unsent->news;
  auto& waiting = who.unsent->waiting;
  add_replies(who);
  if (!who.kept_promises.empty())
    return false;
  if (who.steps) {
    std::vector<confirm> receipts;
    const auto gone = who.steps->write(news, receipts);
    if (!gone)
      return false;
    for (const auto id : *gone)
      by_step_.erase(id);
    if (!receipts.empty())
      waiting.emplace_back([this, receipts] {
        for (const auto& each : receipts)
          job_.owners.send(each);
      });
    if (who.steps->empty())
      who.steps.reset();
  }
  news.stay = who.stay;
  news.wake = who.started ? 0 : news.wake;
  news.wants_ack = !waiting.empty() || !news.parts.empty();
  if (news.wants_ack)
    who.unacknowledged.push_back(std::move(waiting));
  out.add(news);
  who.unsent.reset();
  return true;
}

bool reporter::flush() {
  if (dirty_.empty() || is_closed)
    return false;
  bool has_reported = false;
  for (const auto stay : std::exchange(dirty_, {})) {
    auto* const who = find(stay);
    if (who == nullptr || !who->unsent)
      continue;
    // A constructor has no checkpoint before it, so its steps need none.
    const bool is_unsaved =
        who->needs_save && (who->unsent->first_unsaved || who->unsent->news.serving);
    if (is_unsaved || !report(*who))
      dirty_.push_back(stay);
    else
      has_reported = true;
  }
  return has_reported;
}

} // namespace troupe::lineage
