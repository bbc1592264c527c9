#include "lineage/objects/object_directory.hpp"

namespace troupe::lineage {

using namespace protocol;

void object_directory::touch(const journal& changed) const {
  if (main && !is_journal_of_main(changed) && find(changed.taker) == nullptr)
    touched.push_back(changed.taker);
}

bool object_directory::is_put_of_main(const object_record& object) const {
  return main && object.is_put() && object.id.high == id_source(main->id).next().high;
}

object_record* object_directory::find_product(object_id id) const {
  auto* object = find(id);
  return object != nullptr && object->is_product() ? object : nullptr;
}

object_record* object_directory::task_on(node_index node, task_id id) const {
  auto* object = find_unfinished(id);
  return object != nullptr && object->host() == node ? object : nullptr;
}

object_record* object_directory::actor_on(node_index node, actor_id id) const {
  auto* object = find(id);
  return object != nullptr && object->actor && object->host() == node ? object : nullptr;
}

std::pair<object_record&, bool> object_directory::create(object_id id) {
  auto& slot = table_[id];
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
  touch(object);
  return {object, fresh};
}

object_record& object_directory::find_or_lost(object_id id) {
  if (auto* known = find(id)) {
    if (known->dormant)
      wake(*known);
    return *known;
  }
  auto& object = create(id).first;
  object.placeholder = true;
  static const auto* const blank = new value;
  object.contents = is_durable(id) ? value_ptr(value_ptr(), blank) : loss_of(id);
  maybe_unused.push_back(id);
  return object;
}

void object_directory::release(node_index node, object_record& object) {
  object.holders.erase(node);
  object.watchers.erase(node);
  note_if_unused(object);
}

void object_directory::watch(node_index node, object_record& object) {
  if (object.contents)
    job_.nodes[node].out.add_fields<resolved>(object.id, object.contents);
  else
    object.watchers.insert(node);
}

void object_directory::unpin(object_id id) {
  auto* object = find(id);
  invariant(object != nullptr && object->pins > 0, "every unpin has its pin");
  --object->pins;
  note_if_unused(*object);
}

void object_directory::settle(object_record& object, value_ptr contents,
                              std::optional<node_index> knows) {
  invariant(!object.contents, "a ref takes one value");
  object.contents = std::move(contents);
  for (const auto inner : object.contents->contains)
    pin(inner);
  std::exchange(object.watchers, {}).for_each([&](node_index node) {
    if (node != knows)
      job_.nodes[node].out.add_fields<resolved>(object.id, object.contents);
  });
  object.unread = is_failure(object.contents) && !is_cancellation(object.contents);
  if (!object.dependants.empty())
    changed.push_back(object.id);
  if (!awaited.empty() && awaited.erase(object.id) > 0)
    arrived.push_back(object.id);
  note_if_unused(object);
}

void object_directory::replace(object_record& object, value_ptr contents) {
  invariant(!object.dormant && object.readers == 0,
            "only a value that is in use and unseen is replaced");
  for (const auto inner : contents->contains)
    pin(inner);
  for (const auto before = std::exchange(object.contents, std::move(contents));
       const auto inner : before->contains)
    unpin(inner);
}

value_ptr object_directory::loss_of(object_id id, const std::string& sequel) const {
  failure cause{.kind = failure_kind::object_lost, .text = "object " + to_string(id)};
  const auto* object = find(id);
  if (object != nullptr) {
    cause.subject = object->maker_kind;
    cause.function = object->maker;
  }
  cause.text = cause.function == no_function ? cause.text + " was lost"
                                             : "lost its result, " + cause.text + ",";
  if (object != nullptr && object->lost_with != 0) {
    cause.node = job_.nodes.departures.at(object->lost_with - 1).name;
    cause.text += " with node " + cause.node + ", which had the only copy";
  } else {
    cause.text += " as no node has a copy";
  }
  if (!sequel.empty())
    cause.text += ", and cannot be rebuilt: " + sequel;
  return failed_value(cause);
}

void object_directory::report_unread(object_record& object) {
  constexpr std::size_t most_logged = 20;
  if (!std::exchange(object.unread, false) || !reports_unread_ ||
      unread_errors_.size() > most_logged)
    return;
  if (const auto [text, fresh] = unread_errors_.insert(describe(failure_in(*object.contents)));
      fresh)
    job_.warn(unread_errors_.size() > most_logged ? "further errors that nobody read are not logged"
                                                  : "an error that nobody read: " + *text);
}

void object_directory::report_last_unread() {
  for (const auto& [id, object] : table_)
    report_unread(*object);
  reports_unread_ = false;
}

void object_directory::retain(object_id id) {
  if (auto* object = find(id))
    object->retained = true;
}

void object_directory::make_dormant(object_record& object) {
  object.dormant = true;
  ++dormant_;
  for (const auto inner : object.contents->contains) {
    retain(inner);
    unpin(inner);
  }
}

void object_directory::wake(object_record& object) {
  std::vector<object_record*> waking;
  const auto mark = [&](object_record& each) {
    each.dormant = false;
    --dormant_;
    maybe_unused.push_back(each.id);
    waking.push_back(&each);
  };
  for (mark(object); !waking.empty();) {
    const auto* next = waking.back();
    waking.pop_back();
    for (const auto id : next->contents->contains) {
      if (auto* inner = find(id); inner != nullptr && inner->dormant)
        mark(*inner);
      pin(id);
    }
  }
}

void object_directory::erase(object_record& object) {
  touch(object);
  if (job_.settings.before_free)
    job_.settings.before_free(object);
  if (object.dormant)
    --dormant_;
  else
    for (const auto inner : object.contents->contains)
      unpin(inner);
  table_.erase(object_id(object.id));
}

} // namespace troupe::lineage
