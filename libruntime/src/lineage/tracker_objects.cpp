// Values, references and copies.
#include <algorithm>

#include "core/invariant.hpp"
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

constexpr std::size_t most_unread_logged = 20;

} // namespace

value_ptr tracker::loss_of(object_id id) const {
  failure cause{.kind = failure_kind::object_lost, .text = "object " + to_string(id)};
  const auto* object = find(id);
  if (object == nullptr || object->lost_with == 0) {
    cause.text += " is lost: no node has a copy";
    return failed_value(cause);
  }
  cause.subject = object->maker_kind;
  cause.function = object->maker;
  cause.node = lost_nodes_.at(object->lost_with - 1);
  cause.text = object->maker == no_function ? cause.text + " was lost"
                                            : "lost its result, " + cause.text + ",";
  cause.text += " with node " + cause.node + ", which had the only copy";
  return failed_value(cause);
}

std::pair<object_record&, bool> tracker::create(object_id id) {
  auto& slot = objects_[id];
  const bool fresh = !slot || slot->placeholder;
  if (!slot)
    slot = std::make_unique<object_record>();
  if (fresh) {
    slot->id = id;
    slot->placeholder = false;
    slot->contents = nullptr;
  }
  return {*slot, fresh};
}

object_record& tracker::find_or_lost(object_id id) {
  if (auto* known = find(id))
    return *known;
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
  auto [object, fresh] = create(record.id);
  object.holders.insert(from);
  if (fresh) {
    object.digest = record.origin.digest;
    settle(object, std::move(record.contents));
  }
  if (object.digest == record.origin.digest)
    return add_copy(from, record.id, record.serial);
  diverged(record.origin.task, "put another value");
  // If the node had the first value, it has kept that one.
  const bool had_first = std::any_of(object.copies.begin(), object.copies.end(),
                                     [&](const auto& copy) { return copy.node == from; });
  if (had_first)
    add_copy(from, record.id, record.serial);
  else if (record.serial != 0)
    nodes_[from].out.add(drop{record.id, record.serial});
}

void tracker::on(node_index from, copied&& record) { add_copy(from, record.id, record.serial); }

void tracker::add_copy(node_index node, object_id id, copy_serial serial) {
  if (serial == 0)
    return;
  auto* object = find(id);
  if (object == nullptr || !is_stored(object->contents))
    return nodes_[node].out.add(drop{id, serial});
  std::erase_if(object->copies, [&](const auto& copy) { return copy.node == node; });
  object->copies.push_back({node, serial});
}

void tracker::on(node_index from, locate&& record) {
  std::vector<std::string> sources;
  if (const auto* object = find(record.id))
    for (const auto& copy : object->copies)
      if (copy.node != from)
        sources.push_back(nodes_[copy.node].about.address);
  if (sources.empty())
    return nodes_[from].out.add(located{record.id, {}, loss_of(record.id)});
  // The newest copy first, so that a broadcast spreads as a tree.
  const auto choice = sources.size() - 1 - record.failed_tries % sources.size();
  nodes_[from].out.add(located{record.id, sources[choice], nullptr});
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
    answer_cancellers(*object.task, cancelled);
    retire_task(object);
  }
  if (!object.dependants.empty())
    newly_settled_.push_back(object.id);
  note_if_unused(object);
}

void tracker::propagate() {
  while (!newly_settled_.empty() || !unblocked_callers_.empty()) {
    for (const auto id : std::exchange(newly_settled_, {})) {
      auto& input = *find(id);
      for (const auto dependant : std::exchange(input.dependants, {}))
        input_settled(dependant, input);
    }
    for (const auto& [actor, caller] : std::exchange(unblocked_callers_, {}))
      release_calls(actor, caller);
  }
  while (!maybe_unused_.empty()) {
    const auto id = maybe_unused_.back();
    maybe_unused_.pop_back();
    collect(id);
  }
}

void tracker::collect(object_id id) {
  const auto found = objects_.find(id);
  if (found == objects_.end() || !found->second->unused())
    return;
  report_unread(*found->second);
  if (auto* actor = found->second->actor.get()) {
    if (actor->node)
      nodes_[*actor->node].out.add(retire_actor{id});
    unplace_actor(*actor);
    if (keep_for_rerun(*found->second))
      return;
  }
  const auto object = std::move(found->second);
  objects_.erase(found);
  for (const auto& copy : object->copies)
    nodes_[copy.node].out.add(drop{id, copy.serial});
  for (const auto inner : object->contents->contains)
    unpin(inner);
}

void tracker::report_unread(object_record& object) {
  if (!std::exchange(object.unread, false) || unread_errors_.size() > most_unread_logged)
    return;
  const auto [text, fresh] = unread_errors_.insert(describe(failure_in(*object.contents)));
  if (fresh)
    outside_.warn(unread_errors_.size() > most_unread_logged
                      ? "further errors that nobody read are not logged"
                      : "an error that nobody read: " + *text);
}

} // namespace troupe::lineage
