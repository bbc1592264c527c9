#include "lineage/durable/belongings.hpp"

#include <troupe/errors.hpp>

namespace troupe::lineage {

using namespace protocol;

namespace {

std::vector<object_id> named_by(const auto& task) {
  auto all = task.inputs;
  all.insert(all.end(), task.contains.begin(), task.contains.end());
  return all;
}

value_ptr error_of(const stored_step& about, failure_kind kind, std::string text) {
  return failed_value({.kind = kind,
                       .text = about.code.shown.empty() ? "an object " + text : std::move(text),
                       .subject = about.kind,
                       .name = about.code.shown});
}

value_ptr loss_of(const stored_step& about, const std::string& why) {
  return error_of(about, failure_kind::object_lost,
                  "cannot last, and has been lost with its durable actor's host: it " + why);
}

constexpr const char* needs_its_job =
    "needs an ordinary actor, a slot or a stream, which end with that process; wait for it within "
    "the method";

} // namespace

object_record* belongings::object_of(object_id id) const {
  auto* object = job_.objects.find(id);
  return object != nullptr && !object->placeholder ? object : nullptr;
}

void belongings::add(object_record& object, actor_id parent, std::uint64_t number) {
  auto& made = steps_[object.id];
  made.serial = made.serial != 0 ? made.serial : ++last_serial_;
  const auto& [code, mark] = job_.code.of(object.maker);
  made.about = {object.id, parent, number, object.digest, object.maker_kind, code, mark};
  const auto* spec = object.task ? &object.task->spec : nullptr;
  const auto& inside = spec != nullptr ? spec->contains : object.contents->contains;
  made.is_portable = (spec == nullptr || is_portable(*spec)) &&
                     std::ranges::all_of(inside, [this](object_id id) { return can_last(id); });
  set_uses(made, spec != nullptr ? named_by(*spec) : inside);
  made.is_tainted = !made.is_portable || std::ranges::any_of(made.uses, [this](object_id id) {
    return steps_.at(id).is_tainted;
  });
  made.is_spent = spec != nullptr && spec->kind == task_kind::function &&
                  settings_of(*spec).retries == 0 &&
                  settings_of(*spec).slot.allocation == object_id{};
  made.is_of_running_call = true;
  set_pinned(object.id, made, true);
  uncovered_.push_back(object.id);
  if (!object.contents)
    job_.objects.awaited.insert(object.id);
}

void belongings::restore(std::uint64_t serial, const stored_step& stored, bool is_of_running_call) {
  last_serial_ = std::max(last_serial_, serial);
  auto& made = steps_[stored.id];
  made.serial = serial;
  made.about = {stored.id,   stored.parent, stored.step, stored.digest,
                stored.kind, stored.code,   stored.mark};
  made.stored = stored.contents ? form::value : stored.task ? form::task : form::placeholder;
  made.is_of_running_call = is_of_running_call;
  made.is_restored = true;
  made.has_observations = stored.kind == task_kind::function && !stored.code.identity.empty();
  if (is_of_running_call)
    of_running_call_.push_back(stored.id);
  if (made.stored == form::placeholder)
    return mark(stored.id, made);
  // They count from `connect`.
  made.uses = stored.task ? named_by(*stored.task) : stored.contents->contains;
  if (!restore_step(job_, stored).contents)
    job_.objects.awaited.insert(stored.id);
  set_activity(made, false, stored.task ? stored.task->due : never);
  mark(stored.id, made);
}

void belongings::connect() {
  for (auto& [id, each] : steps_)
    set_uses(each, std::exchange(each.uses, {}));
}

std::vector<object_id> belongings::ids() const {
  std::vector<object_id> all;
  all.reserve(steps_.size());
  for (const auto& [id, each] : steps_)
    all.push_back(id);
  std::ranges::sort(all, {}, [this](object_id id) { return steps_.at(id).serial; });
  return all;
}

bool belongings::can_last(object_id id) const {
  const auto found = steps_.find(id);
  return is_durable(id) || (found != steps_.end() && found->second.is_portable);
}

std::vector<object_id> belongings::cover() {
  for (const auto id : uncovered_) {
    mark(id, steps_.at(id));
    of_running_call_.push_back(id);
  }
  return std::exchange(uncovered_, {});
}

std::vector<object_id> belongings::drop_uncovered() {
  for (const auto id : uncovered_) {
    auto& each = steps_.at(id);
    set_uses(each, {});
    set_pinned(id, each, false);
    // The placeholder of an earlier run is erased with its call.
    if (each.stored == form::none)
      steps_.erase(id);
  }
  return std::exchange(uncovered_, {});
}

void belongings::end_call() {
  held_up_.clear();
  for (const auto id : std::exchange(of_running_call_, {})) {
    auto& each = steps_.at(id);
    each.is_of_running_call = false;
    mark(id, each);
  }
}

void belongings::set_state(const std::vector<object_id>& named) {
  if (named == named_by_state_)
    return;
  for (const auto id : named)
    use(id);
  for (const auto id : std::exchange(named_by_state_, named))
    stop_using(id);
}

void belongings::keep_until_saved() {
  for (const auto id : uncovered_)
    use(named_by_state_.emplace_back(id));
}

void belongings::use(object_id id) {
  if (const auto found = steps_.find(id); found != steps_.end())
    ++found->second.users;
}

void belongings::set_uses(step& each, std::vector<object_id> ids) {
  std::erase_if(ids, [this](object_id id) { return !has(id); });
  for (const auto id : ids)
    use(id);
  for (const auto id : std::exchange(each.uses, std::move(ids)))
    stop_using(id);
}

void belongings::mark(object_id id, step& each) {
  if (!std::exchange(each.is_dirty, true))
    dirty_.emplace(each.serial, id);
  set_pinned(id, each, true);
}

void belongings::set_pinned(object_id id, step& each, bool pinned) {
  if (pinned && !each.is_pinned && object_of(id) != nullptr) {
    ++job_.objects.find_or_lost(id).pins;
    each.is_pinned = true;
  } else if (!pinned && std::exchange(each.is_pinned, false)) {
    job_.objects.unpin(id);
  }
}

void belongings::changed(object_id id) {
  // One that does not count yet is written when it does.
  if (auto& each = steps_.at(id); each.stored != form::none)
    mark(id, each);
}

void belongings::observed(object_id root, const protocol::observed* seen) {
  auto& each = steps_.at(root);
  if (seen != nullptr)
    each.unstored_observations.push_back(*seen);
  else
    each.varies = true;
}

void belongings::prepare_effect(object_id root, bool repeats) {
  auto& each = steps_.at(root);
  const bool spends = (repeats || each.varies) && !each.is_spent;
  each.is_spent = each.is_spent || spends;
  if (spends || !each.unstored_observations.empty())
    mark(root, each);
}

void belongings::answered(object_id root, const std::optional<confirm>& receipt) {
  auto& each = steps_.at(root);
  if (receipt)
    each.receipts.push_back(*receipt);
  if (const auto* object = job_.objects.find_unfinished(root);
      object == nullptr || object->task->spec.kind != task_kind::function)
    mark(root, each);
}

bool belongings::is_wanted(object_id id, const step& each) const {
  const auto* object = object_of(id);
  return each.is_of_running_call || each.users > 0 ||
         (is_open(id) && (object == nullptr || !object->is_passive()));
}

bool belongings::is_done(object_id id) const {
  const auto* object = object_of(id);
  return object != nullptr && object->contents && (!is_open(id) || is_failure(object->contents));
}

bool belongings::has_rows_for(const std::vector<object_id>& ids) const {
  return std::ranges::all_of(ids, [this](object_id id) {
    return is_durable(id) || (has(id) && steps_.at(id).stored > form::placeholder);
  });
}

bool belongings::awaits_a_copy() {
  return std::ranges::count_if(dirty_, [this](const auto& item) {
           const auto id = item.second;
           const auto& each = steps_.at(id);
           if (each.is_of_running_call || each.users == 0 || !is_done(id))
             return false;
           auto& object = *object_of(id);
           try {
             return !job_.copies.is_on_driver(object) && !portable_value(job_, object);
           } catch (const error&) {
             return false;
           }
         }) > 0;
}

auto belongings::compose(object_id id, const step& each, stored_step& row) -> form {
  auto* const object = object_of(id);
  // The rerun of the call takes it again, so what is not cheap to store is left to that.
  const bool may_wait = each.is_of_running_call;
  const auto otherwise = [&](const std::string& why) {
    if (each.is_spent)
      row.contents = error_of(row, failure_kind::worker_crashed,
                              "was cut short with its durable actor's host, and is not run again: "
                              "it has retries = 0, or a task of its own had done what a rerun "
                              "would repeat");
    else if (!may_wait)
      row.contents = loss_of(row, why);
    row.is_unread = true;
    return row.contents ? form::error : each.stored == form::none ? form::placeholder : form::none;
  };
  if (each.stored == form::value || (may_wait && each.is_tainted))
    return each.stored == form::value ? form::none : otherwise({});
  if (is_done(id)) {
    const auto& inside = object->contents->contains;
    if (may_wait ? is_stored(object->contents) || !has_rows_for(inside)
                 : !std::ranges::all_of(inside, [this](object_id one) { return can_last(one); }))
      return otherwise(holds_a_ref);
    try {
      row.contents = portable_value(job_, *object);
    } catch (const error& problem) {
      return otherwise(problem.what());
    }
    return row.contents ? form::value : otherwise("was still being copied");
  }
  const auto* task = object != nullptr ? object->task.get() : nullptr;
  const bool has_changed =
      task != nullptr && task->spec.terms &&
      (task->spec.terms->repeats || (is_call(task->spec.kind) && !task->is_deferred()));
  if (each.stored == form::task && !each.is_spent && !has_changed)
    return form::none;
  if (task == nullptr || each.is_spent || !each.is_portable ||
      (may_wait && (!has_rows_for(each.uses) ||
                    (each.stored != form::task && held_up_.contains(task->spec.actor)))))
    return otherwise(needs_its_job);
  row.task = stored_task_of(job_, *object, each.due);
  return form::task;
}

void belongings::set_activity(step& each, bool is_active, wall_time due) {
  const auto count = [&](std::size_t& total) {
    total = total - (each.is_active ? 1 : 0) + (is_active ? 1 : 0);
  };
  count(active_);
  if (each.about.kind == task_kind::function || !each.is_portable)
    count(active_tasks_);
  each.is_active = is_active;
  if (const auto before = std::exchange(each.due, due); before != never)
    alarms_.erase(alarms_.find(before));
  if (due != never)
    alarms_.insert(due);
}

void belongings::rewrite(object_id id, step& each, progress& news) {
  auto row = each.about;
  auto due = is_done(id) ? never : each.due;
  if (const auto made = compose(id, each, row); made != form::none) {
    each.stored = made;
    news.parts.push_back({step_key(each.serial), codec::encode(row)});
    due = row.task ? row.task->due : never;
    if (row.contents)
      set_uses(each, row.contents->contains);
  }
  for (const auto& seen : std::exchange(each.unstored_observations, {})) {
    news.parts.push_back({observation_key(id, seen.step), codec::encode(seen)});
    each.has_observations = true;
  }
  const auto* object = job_.objects.find_unfinished(id);
  if (each.stored == form::placeholder && object != nullptr && is_call(object->task->spec.kind))
    held_up_.insert(object->task->spec.actor);
  const bool only_waits = object != nullptr && object->task->is_deferred() && each.is_portable &&
                          !is_durable_channel(object->task->spec.terms->target);
  set_activity(each, is_open(id) && !only_waits, due);
  set_pinned(id, each, !each.is_of_running_call);
}

void belongings::erase(object_id id, step& each, progress& news) {
  if (each.stored != form::none)
    news.parts.push_back({step_key(each.serial)});
  if (each.has_observations)
    news.parts.push_back({observation_key(id), std::nullopt, true});
  set_uses(each, {});
  set_activity(each, false, never);
  set_pinned(id, each, false);
  job_.objects.awaited.erase(id);
  steps_.erase(id);
}

auto belongings::write(progress& news, std::vector<confirm>& receipts)
    -> std::optional<std::vector<object_id>> {
  const auto count_losses = [this] {
    for (const auto id : std::exchange(unused_, {}))
      if (const auto found = steps_.find(id); found != steps_.end() && --found->second.users == 0)
        changed(id);
  };
  count_losses();
  if (awaits_a_copy())
    return std::nullopt;
  std::vector<object_id> gone;
  for (; !dirty_.empty(); count_losses()) {
    const auto id = dirty_.extract(dirty_.begin()).mapped();
    auto& each = steps_.at(id);
    each.is_dirty = false;
    const bool stays = is_wanted(id, each);
    if (stays)
      rewrite(id, each, news);
    // A repeating call's row has now passed the beats that were answered.
    if (!stays || each.stored == form::value || each.due != never)
      std::ranges::move(std::exchange(each.receipts, {}), std::back_inserter(receipts));
    if (!stays)
      erase(gone.emplace_back(id), each, news);
  }
  news.wake = active_ > 0 ? 0 : alarms_.empty() ? never : *alarms_.begin();
  news.has_tasks = active_tasks_ > 0;
  return gone;
}

void belongings::abandon() {
  for (const auto id : ids()) {
    set_pinned(id, steps_.at(id), false);
    job_.objects.awaited.erase(id);
  }
}

} // namespace troupe::lineage
