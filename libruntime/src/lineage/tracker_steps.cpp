// The steps of tasks and actors, which a rerun must take again without doing anything twice.
#include <fmt/core.h>

#include "core/text.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A larger result is written down only if its task must not run again.
constexpr std::size_t worth_writing = limits::kib;

} // namespace

tracker::step_taker tracker::take_step(object_id parent, std::uint64_t step) {
  auto* object = step != 0 ? find(parent) : nullptr;
  if (object == nullptr)
    return {};
  step_taker taker{object};
  std::shared_ptr<journal>* slot = nullptr;
  if (auto* actor = object->actor.get()) {
    const auto segment = actor->node ? actor->log.of_step(step) : std::nullopt;
    if (!segment)
      return {};
    taker.progress = &actor->progress;
    slot = &actor->log[*segment].steps;
  } else if (object->task) {
    taker.progress = &object->task->progress;
    slot = &object->task->steps;
  } else {
    return {};
  }
  if (!*slot)
    *slot = std::make_shared<journal>();
  taker.steps = *slot;
  taker.progress->reached = step;
  return taker;
}

void tracker::end_step(const step_taker& taker) {
  auto& progress = *taker.progress;
  const auto* actor = taker.object->actor.get();
  progress.high = std::max(progress.high, progress.reached);
  if (progress.reached < progress.high ||
      (actor != nullptr && actor->phase != actor_phase::serving))
    return;
  unpin_all(progress);
  if (taker.steps->bytes() > settings_.journal_bytes) {
    taker.steps->forget();
    warn_sparingly(
        fmt::format("the journal of {} has passed the limit of {}, so it cannot be {}",
                    subject_of(actor != nullptr ? actor->origin : taker.object->task->spec),
                    format_size(settings_.journal_bytes),
                    actor != nullptr ? "recovered before its next checkpoint" : "rerun"));
  }
}

std::optional<journal::entry> tracker::recall_step(const step_taker& taker, std::uint64_t step,
                                                   std::uint64_t digest,
                                                   const std::string& otherwise) {
  try {
    auto found = taker.steps->recall(step);
    if (found && found->digest != digest)
      diverged(taker, otherwise);
    return found;
  } catch (const tape::damaged&) {
    diverged(taker, "");
    return std::nullopt;
  }
}

value_ptr tracker::enrol_child(const step_taker& taker, object_record& child,
                               const submitted& record) {
  const auto& spec = record.spec;
  const auto refusal = [&] {
    return failed_value(failure_of(spec, failure_kind::cancelled,
                                   "was not run, as the rerun that submitted it has been stopped"));
  };
  if (taker.object == nullptr)
    return record.repeats ? refusal() : nullptr;
  const auto before = record.repeats
                          ? recall_step(taker, spec.step, child.digest,
                                        "submitted " + subject_of(spec) + " with other arguments")
                          : std::nullopt;
  if (taker.progress->astray && !record.placed)
    return refusal();
  if (before)
    return before->result;
  child.step = spec.step;
  child.parent = taker.steps;
  child.once = spec.kind != task_kind::function || settings_of(spec).retries == 0;
  taker.steps->once = taker.steps->once || child.once;
  taker.steps->open += child.once ? 0 : 1;
  return nullptr;
}

void tracker::on(node_index, observed&& record) {
  const auto taker = take_step(record.parent, record.step);
  if (taker.object == nullptr)
    return;
  if (is_kept(record.parent))
    kept_->told.push_back(record);
  taker.steps->once = true;
  taker.steps->write(settings_.disk,
                     {record.step, record.digest, nullptr, std::move(record.answer)});
  end_step(taker);
}

void tracker::recall(const asker& by, const query& question) {
  const auto taker = take_step(question.id, question.skip);
  if (taker.object == nullptr)
    return reply_with_bytes(by, {});
  const auto before = recall_step(taker, question.skip, question.digest, "asked another question");
  reply_with_bytes(by, before && !taker.progress->astray ? before->answer : std::string());
  end_step(taker);
}

/// Success takes no step, so the one that is asked about may well be something else.
void tracker::recall_mishap(const asker& by, const query& question) {
  const auto taker = take_step(question.id, question.skip);
  if (taker.object == nullptr)
    return reply(by, earlier_mishap{});
  try {
    if (const auto found = taker.steps->recall(question.skip);
        found && found->digest == question.digest) {
      reply(by, earlier_mishap{codec::decode<value_ptr>(found->answer)});
      return end_step(taker);
    }
  } catch (const tape::damaged&) {
    diverged(taker, "");
  }
  --taker.progress->reached;
  reply(by, earlier_mishap{nullptr, taker.progress->high >= question.skip});
}

void tracker::hand_to_journal(object_record& child) {
  const auto steps = std::exchange(child.parent, {}).lock();
  if (!steps)
    return;
  const auto& result = child.contents;
  const bool is_put = child.maker == no_function && child.maker_kind == task_kind::function;
  const bool has_identity = child.actor || child.maker_kind == task_kind::supervise ||
                            child.maker_kind == task_kind::allocate;
  const bool writable = !is_put && !has_identity && !is_stored(result) && result->contains.empty();
  if (writable && (child.once || is_failure(result) || result->bytes.size() <= worth_writing)) {
    steps->write(settings_.disk, {child.step, child.digest, result});
  } else if (!child.once) {
    steps->write(settings_.disk, {child.step, child.digest});
  } else if (!steps->forgotten()) {
    steps->keep(child.id, sizeof child + result->bytes.size() + result->stored_size);
    child.kept = true;
  }
}

void tracker::pin_for_rerun(course& progress, object_id parent, std::uint64_t after,
                            std::vector<object_id> others) {
  id_source children(parent);
  for (children.seek(after); children.step() < progress.high;)
    if (const auto id = children.next(); find(id) != nullptr)
      others.push_back(id);
  for (const auto id : others)
    pin(id);
  unpin_all(progress);
  progress.pinned = std::move(others);
}

void tracker::unpin_all(course& progress) {
  if (!progress.pinned.empty())
    for (const auto id : std::exchange(progress.pinned, {}))
      unpin(id);
}

/// Without `how`, it is the journal that is at fault.
void tracker::diverged(const step_taker& taker, const std::string& how) {
  if (std::exchange(taker.progress->astray, true))
    return;
  const auto text =
      how.empty()
          ? fmt::format("cannot be rerun from its journal: {}", tape::damaged().what())
          : "was rerun, and this time " + how + "; code that is rerun must be deterministic";
  auto& object = *taker.object;
  if (!object.actor)
    return abort(object, failure_of(object.task->spec, failure_kind::object_lost, text));
  abandon_run(object, object.actor->death_by(text));
}

} // namespace troupe::lineage
