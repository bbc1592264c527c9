// Values and references.
#include "core/invariant.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

constexpr std::size_t most_unread_logged = 20;

} // namespace

std::pair<object_record&, bool> tracker::create(object_id id) {
  auto& slot = objects_[id];
  const bool fresh = !slot || slot->placeholder;
  if (!slot)
    slot = std::make_unique<object_record>();
  auto& object = *slot;
  if (fresh) {
    object.id = id;
    object.placeholder = false;
    object.contents = nullptr;
  } else if (object.dormant) {
    wake(object);
  }
  return {object, fresh};
}

object_record& tracker::find_or_lost(object_id id) {
  if (auto* known = find(id)) {
    if (known->dormant)
      wake(*known);
    return *known;
  }
  auto& object = create(id).first;
  object.placeholder = true;
  object.contents = loss_of(id);
  maybe_unused_.push_back(id);
  return object;
}

void tracker::on(node_index from, hold&& record) { find_or_lost(record.id).holders.insert(from); }

void tracker::on(node_index from, release&& record) {
  if (auto* object = find(record.id)) {
    object->holders.erase(from);
    object->watchers.erase(from);
    note_if_unused(*object);
  }
}

void tracker::on(node_index from, watch&& record) { watch_from(from, find_or_lost(record.id)); }

void tracker::watch_from(node_index node, object_record& object) {
  if (object.contents)
    nodes_[node].out.add_fields<resolved>(object.id, object.contents);
  else
    object.watchers.insert(node);
}

void tracker::on(node_index from, stored&& record) {
  const auto& origin = record.origin;
  const auto taker = take_step(origin.parent, origin.step);
  auto [object, fresh] = create(record.id);
  object.holders.insert(from);
  if (fresh) {
    object.digest = origin.digest;
    object.step = origin.step;
    settle(object, record.contents);
  } else if (origin.parent == object_id{} && (!object.contents || is_failure(object.contents))) {
    // The driver alone had this result, and its task has since been rerun for what it put.
    object.contents = record.contents;
    object.unread = false;
  }
  if (taker.object != nullptr) {
    const bool repeats = origin.step <= taker.progress->high;
    if (object.digest != origin.digest)
      diverged(taker, "put another value");
    else if (fresh &&
             !(repeats && recall_step(taker, origin.step, origin.digest, "put another value")))
      object.parent = taker.steps;
    if (fresh && is_stored(object.contents) && !is_driver(from)) {
      if (auto* actor = taker.object->actor.get())
        add_product(*taker.object, object, actor->log.of_step(origin.step).value());
      else
        object.more().recipe = taker.object->task;
    }
    end_step(taker);
  }
  offer_copy(from, record.id, record.serial, record.contents->digest);
}

void tracker::on(node_index, error_read&& record) {
  if (auto* object = find(record.id))
    object->unread = false;
}

void tracker::unpin(object_id id) {
  auto* object = find(id);
  invariant(object != nullptr && object->pins > 0, "every unpin has its pin");
  --object->pins;
  note_if_unused(*object);
}

void tracker::note_if_unused(const object_record& object) {
  if (object.unused())
    maybe_unused_.push_back(object.id);
}

void tracker::settle(object_record& object, value_ptr contents, std::optional<node_index> knows) {
  invariant(!object.contents, "a ref takes one value");
  if (is_failure(contents) && object.task && object.task->repeated) {
    // An exception is taken to be the one that it threw before.
    auto cause = failure_in(*contents);
    cause.of_rerun = cause.kind != failure_kind::task_failed;
    contents = failed_value(cause);
  }
  object.contents = std::move(contents);
  for (const auto inner : object.contents->contains)
    pin(inner);
  std::exchange(object.watchers, {}).for_each([&](node_index node) {
    if (node != knows)
      nodes_[node].out.add_fields<resolved>(object.id, object.contents);
  });
  const bool failed = is_failure(object.contents);
  const bool cancelled = failed && failure_in(*object.contents).kind == failure_kind::cancelled;
  object.unread = failed && !cancelled;
  if (object.task) {
    if (is_kept(object.task->spec.actor))
      kept_call_ended(object);
    answer_cancellers(*object.task, cancelled);
    retire_task(object, object.contents, true);
  }
  if (!object.dependants.empty())
    newly_settled_.push_back(object.id);
  note_if_unused(object);
}

void tracker::propagate() {
  for (;;) {
    if (!newly_settled_.empty()) {
      for (const auto id : std::exchange(newly_settled_, {})) {
        if (auto* input = find(id))
          for (const auto dependant : std::exchange(input->dependants, {}))
            input_settled(dependant, *input);
      }
    } else if (!unblocked_callers_.empty()) {
      for (const auto& [actor, caller] : std::exchange(unblocked_callers_, {}))
        release_calls(actor, caller);
    } else if (!to_remake_.empty()) {
      for (const auto id : std::exchange(to_remake_, {}))
        if (auto* object = find(id); object != nullptr && object->rebuilding())
          remake(*object);
    } else if (!maybe_unused_.empty()) {
      const auto id = maybe_unused_.back();
      maybe_unused_.pop_back();
      collect(id);
    } else if (!settle_allocations()) {
      return;
    }
  }
}

void tracker::collect(object_id id) {
  auto* object = find(id);
  if (object == nullptr || object->dormant || !object->unused())
    return;
  report_unread(*object);
  if (auto* actor = object->actor.get(); actor != nullptr && !actor->death) {
    actor->fate = failed_value(actor->death_by("has stopped, as its last handle was dropped"));
    return leave(*object, parting::calm);
  }
  if (object->maker_kind == task_kind::allocate)
    end_allocation(id);
  if (object->step != 0)
    hand_to_journal(*object);
  if (object->kept && !object->placeholder)
    return lull(*object);
  for (const auto inner : object->contents->contains)
    unpin(inner);
  erase(*object);
}

void tracker::erase(object_record& object) {
  const auto id = object.id;
  for (const auto& copy : object.copies)
    nodes_[copy.node].out.add(drop{id, copy.serial});
  if (object.maker_kind == task_kind::supervise)
    supervisors_.erase(id);
  if (object.actor && !object.actor->log.empty())
    --logs_;
  if (object.lineage && object.lineage->securing)
    end_securing(object, loss_of(id));
  objects_.erase(id);
  sweep_.needed = true;
}

void tracker::report_unread(object_record& object) {
  // What fails once the job is ending does so for that reason.
  if (!std::exchange(object.unread, false) || closing_ ||
      unread_errors_.size() > most_unread_logged)
    return;
  const auto [text, fresh] = unread_errors_.insert(describe(failure_in(*object.contents)));
  if (fresh)
    warn(unread_errors_.size() > most_unread_logged
             ? "further errors that nobody read are not logged"
             : "an error that nobody read: " + *text);
}

} // namespace troupe::lineage
