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
  auto* taker = number != 0 ? job_.objects.find(parent) : nullptr;
  if (taker == nullptr)
    return {};
  const auto open = [&](replay_cursor& cursor, std::shared_ptr<journal>& steps) {
    cursor.reached = number;
    return open_step{taker, &cursor, steps ? steps : steps = std::make_shared<journal>()};
  };
  if (auto* actor = taker->actor.get()) {
    const auto segment = actor->node() ? actor->log.of_step(number) : std::nullopt;
    return segment ? open(actor->cursor, actor->log[*segment].steps) : open_step{};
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
  if (step.steps->bytes() <= job_.settings.journal_bytes)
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
    mark_diverged(step,
                  "was rerun, and this time " + how + "; code that is rerun must be deterministic");
}

value_ptr step_matcher::match_child(open_step& step, object_record& child,
                                    const submitted& record) {
  const auto& spec = record.spec;
  const auto refusal = [&] {
    return failed_value(failure_of(spec, failure_kind::cancelled,
                                   "was not run, as the rerun that submitted it has been stopped"));
  };
  if (step.taker == nullptr)
    return record.repeats ? refusal() : nullptr;
  const auto before = record.repeats ? recall(step) : std::nullopt;
  if (before && before->digest != child.digest)
    diverge(step, "submitted " + subject_of(spec) + " with other arguments");
  if (step.cursor->diverged && !record.placed)
    return refusal();
  if (before)
    return before->result;
  child.step = spec.step;
  child.parent = step.steps;
  child.once = spec.kind != task_kind::function || settings_of(spec).retries == 0;
  step.steps->once = step.steps->once || child.once;
  step.steps->open += child.once ? 0 : 1;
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

void step_matcher::hand_to_journal(object_record& child) const {
  // A larger result is written down only if its task must not run again.
  constexpr std::size_t worth_writing = limits::kib;
  const auto steps = std::exchange(child.parent, {}).lock();
  if (!steps)
    return;
  const auto& result = child.contents;
  const bool is_put = child.maker == no_function && child.maker_kind == task_kind::function;
  const bool has_identity = child.actor || child.maker_kind == task_kind::supervise ||
                            child.maker_kind == task_kind::allocate;
  const bool writable = !is_put && !has_identity && !is_stored(result) && result->contains.empty();
  if (writable && (child.once || is_failure(result) || result->bytes.size() <= worth_writing)) {
    steps->write(job_.settings.disk, {child.step, child.digest, result});
  } else if (!child.once) {
    steps->write(job_.settings.disk, {child.step, child.digest});
  } else if (!steps->forgotten()) {
    steps->retain(child.id, sizeof child + result->bytes.size() + result->stored_size);
    child.retained = true;
  }
}

void step_matcher::pin_for_rerun(replay_cursor& cursor, object_id parent, std::uint64_t after,
                                 std::vector<object_id> others) {
  id_source children(parent);
  for (children.seek(after); children.step() < cursor.high;)
    if (const auto id = children.next(); job_.objects.find(id) != nullptr)
      others.push_back(id);
  for (const auto id : others)
    job_.objects.pin(id);
  unpin_all(cursor);
  cursor.pinned = std::move(others);
}

} // namespace troupe::lineage
