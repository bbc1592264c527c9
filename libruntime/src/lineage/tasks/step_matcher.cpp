#include "lineage/tasks/step_matcher.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

void mark_diverged(open_step& step, std::string why) {
  if (!std::exchange(step.cursor->diverged, true))
    step.divergence = std::move(why);
}

const std::shared_ptr<journal>& journal_of(object_id taker, std::shared_ptr<journal>& steps) {
  (steps ? steps : steps = std::make_shared<journal>())->taker = taker;
  return steps;
}

/// Says what a result was, in place of its bytes.
value_ptr without_bytes(const value& result) {
  return std::make_shared<value>(value{.kind = value_kind::stored,
                                       .stored_size = result.stored_size + result.bytes.size(),
                                       .contains = result.contains,
                                       .digest = digest_of(result)});
}

/// What the journal has for this step.
std::optional<journal::entry> recall(open_step& step) {
  try {
    return step.steps->recall(step.cursor->reached);
  } catch (const paged_log::damaged& problem) {
    mark_diverged(step, fmt::format("cannot be rerun from its journal: {}", problem.what()));
    return std::nullopt;
  }
}

} // namespace

open_step step_matcher::begin(object_id parent, std::uint64_t number) const {
  const auto& main = job_.objects.main;
  auto* taker = number == 0                  ? nullptr
                : main && parent == main->id ? main.get()
                                             : job_.objects.find(parent);
  if (taker == nullptr)
    return {};
  const auto open = [&](replay_cursor& cursor, std::shared_ptr<journal>& steps) {
    cursor.reached = number;
    return open_step{taker, &cursor, journal_of(parent, steps)};
  };
  if (auto* actor = taker->actor.get()) {
    const auto segment = actor->node() ? actor->log.of_step(number) : std::nullopt;
    if (!segment)
      return {};
    auto step = open(actor->cursor, actor->log[*segment].steps);
    step.steps->keeps_results = !actor->plan().is_deterministic();
    return step;
  }
  return taker->task ? open(taker->task->cursor, taker->task->steps) : open_step{};
}

void step_matcher::end(const open_step& step) {
  if (step.taker == nullptr)
    return;
  auto& cursor = *step.cursor;
  const auto* actor = step.taker->actor.get();
  cursor.high = std::max(cursor.high, cursor.reached);
  if (cursor.reached < cursor.high || (actor != nullptr && actor->phase() != actor_phase::serving))
    return;
  unpin_all(cursor);
  if (step.steps->bytes() <= job_.settings.journal_bytes || job_.objects.is_main(step.taker))
    return;
  step.steps->forget();
  job_.warn_sparingly(
      fmt::format("the journal of {} has passed the limit of {}, so it cannot be {}",
                  subject_of(actor != nullptr ? actor->origin : step.taker->task->spec),
                  format_size(job_.settings.journal_bytes),
                  actor != nullptr ? "recovered before its next checkpoint" : "rerun"));
}

void step_matcher::diverge(open_step& step, const std::string& how) {
  if (step.taker != nullptr)
    mark_diverged(step, "was rerun, and this time " + how);
}

journal::entry step_matcher::match_child(open_step& step, object_record& child,
                                         const submitted& record) {
  const auto& spec = record.spec;
  const auto refusal = [&] {
    return journal::entry{.result = failed_value(failure_of(
                              spec, failure_kind::cancelled,
                              "was not run, as the rerun that submitted it has been stopped"))};
  };
  if (step.taker == nullptr)
    return record.repeats ? refusal() : journal::entry{};
  const auto before = record.repeats ? recall(step) : std::nullopt;
  if (before && before->digest != child.digest)
    diverge(step, "submitted " + subject_of(spec) + " with other arguments");
  if (step.cursor->diverged && !record.placed)
    return refusal();
  if (before)
    return *before;
  child.step = spec.step;
  child.parent = step.steps;
  child.once = spec.kind != task_kind::function || settings_of(spec).retries == 0;
  // One that only waits has an outcome that must be kept, but leaves nothing to undo.
  if (spec.kind == task_kind::builtin && !is_effect(spec.terms->does))
    step.steps->once = true;
  else if (child.once)
    step.steps->note_effect(spec.step);
  else
    ++step.steps->open;
  return {};
}

value_ptr step_matcher::match_once(open_step& step, const q::begin_once& asked) const {
  const auto digest = asked.at.digest;
  auto [object, fresh] = job_.objects.create(asked.id);
  const auto before = fresh && step.taker != nullptr ? recall(step) : std::nullopt;
  if (fresh ? before && before->digest != digest : object.digest != digest)
    diverge(step, "came to a `once` in place of another step");
  const auto refusal = step.taker == nullptr || step.cursor->diverged
                           ? failed_value({failure_kind::cancelled, "the run has been stopped"})
                           : nullptr;
  if (!fresh)
    return refusal ? refusal : object.contents;
  // A durable actor's outcomes are stored as answers.
  auto earlier = refusal          ? refusal
                 : !before        ? nullptr
                 : before->result ? before->result
                                  : codec::decode<value_ptr>(before->answer);
  job_.objects.settle(object, earlier ? earlier : asked.unknown);
  object.unread = false;
  object.digest = digest;
  object.maker_kind = task_kind::call;
  object.is_read_by_main = job_.objects.is_main(step.taker);
  object.is_hosted = step.taker != nullptr && step.taker->is_hosted;
  if (earlier)
    return earlier;
  object.step = asked.at.step;
  object.parent = step.steps;
  object.once = true;
  step.steps->note_effect(object.step);
  return nullptr;
}

void step_matcher::match_put(open_step& step, object_record& object, const provenance& origin,
                             bool fresh) {
  const auto before = fresh && origin.step <= step.cursor->high ? recall(step) : std::nullopt;
  if ((before ? before->digest : object.digest) != origin.digest)
    diverge(step, "put another value");
  else if (fresh && !before)
    object.parent = step.steps;
}

std::string step_matcher::match_question(open_step& step, std::uint64_t digest) {
  const auto before = step.taker != nullptr ? recall(step) : std::nullopt;
  if (before && before->digest != digest)
    diverge(step, "asked another question");
  return before && !step.cursor->diverged ? before->answer : std::string();
}

earlier_storage_error step_matcher::match_storage_error(open_step& step, std::uint64_t digest) {
  if (step.taker == nullptr)
    return {};
  if (const auto before = recall(step); before && before->digest == digest)
    return {codec::decode<value_ptr>(before->answer)};
  return {nullptr, step.cursor->high >= step.cursor->reached--};
}

bool step_matcher::record(const observed& seen) {
  const auto step = begin(seen.parent, seen.step);
  if (step.taker == nullptr)
    return false;
  step.steps->once = true;
  step.steps->write(job_.settings.disk, {seen.step, seen.digest, nullptr, seen.answer});
  end(step);
  return true;
}

void step_matcher::record(const absorbed_steps& taken) {
  const auto step = begin(taken.id, taken.last_step);
  if (step.taker == nullptr)
    return;
  for (const auto& each : taken.steps)
    step.steps->write(job_.settings.disk, {each.step, each.digest, each.result});
  step.steps->note_effect(taken.last_step);
  end(step);
}

void step_matcher::note_effect(object_id taker, std::uint64_t steps) const {
  auto* object = job_.objects.find(taker);
  if (object == nullptr || (object->actor ? object->actor->log.empty() : !object->task))
    return;
  auto& kept = object->actor ? object->actor->log.newest().steps : object->task->steps;
  journal_of(taker, kept)->note_effect(steps + 1);
}

void step_matcher::note_read_by_main(object_id id) const {
  auto* object = job_.objects.find(id);
  if (object == nullptr || object->placeholder || job_.objects.is_put_of_main(*object) ||
      std::exchange(object->is_read_by_main, true))
    return;
  const auto& steps = job_.objects.main->task->steps;
  if (!is_stored(object->contents) && object->parent.lock() == steps)
    return;
  steps->retain(id, 0);
  object->retained = true;
  job_.copies.replicate(*object);
}

/// No child of `main` runs again unless its value is needed, which is so only if `main` reads it.
journal::entry step_matcher::entry_for_main(const object_record& child, const value_ptr& result) {
  if (child.is_put())
    return {child.step, child.digest};
  if (is_failure(result) ||
      (!is_stored(result) &&
       (child.is_read_by_main || result->bytes.size() <= limits::unread_result_bytes)))
    return {child.step, child.digest, result};
  return {
      child.step, child.digest, without_bytes(*result), {}, child.once ? 0 : digest_of(*result)};
}

void step_matcher::hand_to_journal(object_record& child) const {
  // A larger result is written down only if its task must not run again.
  constexpr std::size_t worth_writing = limits::kib;
  const auto steps = std::exchange(child.parent, {}).lock();
  if (!steps)
    return;
  const auto& result = child.unwrapped ? carried_value() : child.contents;
  if (job_.objects.is_journal_of_main(*steps))
    return steps->write(job_.settings.disk, entry_for_main(child, result));
  job_.objects.touch(*steps);
  const bool is_put = child.is_put();
  const bool has_identity = child.actor || child.maker_kind == task_kind::supervise ||
                            child.maker_kind == task_kind::allocate;
  const bool writable = !is_put && !has_identity && !is_stored(result) && result->contains.empty();
  // A resumed job runs no finished task again, unless its result is cheap to make.
  const bool spares_rerun = job_.gate.is_resumable &&
                            steps->bytes() < job_.settings.journal_bytes / 4 &&
                            (!child.can_be_rebuilt() || child.lineage->replicating);
  // A digest would not show whether the objects inside a result are as they were.
  const bool kept = child.once || (!is_put && (spares_rerun || !result->contains.empty() ||
                                               (steps->keeps_results && !is_stored(result))));
  if (writable && (kept || is_failure(result) || result->bytes.size() <= worth_writing)) {
    steps->write(job_.settings.disk, {child.step, child.digest, result});
  } else if (!kept) {
    const bool built_on = !is_put && child.passed_on && (child.readers > 0 || !is_stored(result));
    steps->write(job_.settings.disk,
                 {child.step, child.digest, nullptr, {}, built_on ? digest_of(*result) : 0});
  } else if (!steps->forgotten()) {
    auto bytes = sizeof child + result->bytes.size() + result->stored_size;
    // The objects in a stream cannot be let go and rebuilt while their maker runs.
    if (child.maker_kind == task_kind::builtin)
      for (const auto id : result->contains)
        if (const auto* inner = job_.objects.find(id); inner != nullptr && inner->contents)
          bytes += inner->contents->stored_size;
    steps->retain(child.id, bytes);
    child.retained = true;
  }
}

void step_matcher::adopt_children(object_id parent, std::uint64_t after, std::uint64_t last,
                                  const std::shared_ptr<journal>& steps) const {
  id_source children(parent);
  for (children.seek(after); children.step() < last;) {
    if (auto* child = job_.objects.find(children.next()); child != nullptr && !child->placeholder) {
      child->step = children.step();
      child->parent = steps;
      child->once = child->maker != no_function || child->maker_kind != task_kind::function;
    }
  }
}

void step_matcher::pin_for_rerun(replay_cursor& cursor, object_id parent, std::uint64_t after,
                                 std::vector<object_id> others) {
  id_source children(parent);
  for (children.seek(after); children.step() < cursor.high;)
    if (const auto id = children.next(); job_.objects.find(id) != nullptr)
      others.push_back(id);
  for (const auto id : others)
    ++job_.objects.find_or_lost(id).pins;
  unpin_all(cursor);
  cursor.pinned = std::move(others);
}

} // namespace troupe::lineage
