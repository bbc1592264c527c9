#include "lineage/objects/copy_manager.hpp"

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;
using history::mark_kind;

bool copy_manager::is_on_driver(const object_record& object) const {
  return std::ranges::any_of(object.copies,
                             [&](const auto& copy) { return job_.nodes.is_driver(copy.node); });
}

bool copy_manager::replicate_if_exposed(object_record& object) {
  if (object.copies.empty() || is_on_driver(object) || object.unreplicable())
    return false;
  if (object.lineage && object.lineage->replicating && object.lineage->is_exposed)
    return true;
  if (is_well_founded(object))
    return false;
  replicate(object);
  return object.more().is_exposed = true;
}

bool copy_manager::is_well_founded(const object_record& object) const {
  std::vector needed{&object};
  std::vector<object_lineage*> founded;
  id_set seen;
  const auto need = [&](const std::vector<object_id>& ids) {
    for (const auto id : ids)
      if (const auto* each = objects_.find(id);
          each != nullptr && each->contents && seen.insert(id).second)
        needed.push_back(each);
  };
  while (!needed.empty()) {
    const auto& each = *needed.back();
    needed.pop_back();
    if (&each != &object)
      need(each.contents->contains);
    // An actor's log has no exposed input.
    if (!is_stored(each.contents) || is_on_driver(each) || each.is_product())
      continue;
    if (!each.can_be_rebuilt())
      return false;
    if (each.lineage->is_well_founded)
      continue;
    const auto& recipe = *each.lineage->recipe;
    need(recipe.spec.inputs);
    need(recipe.spec.contains);
    if (recipe.steps && recipe.steps->once)
      for (id_source children(recipe.spec.id); children.step() < recipe.cursor.high;)
        if (const auto* child = objects_.find(children.next()); child != nullptr && child->once)
          need({child->id});
    if (recipe.steps)
      need(recipe.steps->retained());
    founded.push_back(each.lineage.get());
  }
  for (auto* each : founded)
    each->is_well_founded = true;
  return true;
}

void copy_manager::offer(node_index node, object_id id, copy_serial serial, std::uint64_t digest) {
  if (serial == 0)
    return;
  const auto* object = objects_.find(id);
  // A node that had the first value has kept that one.
  if (object == nullptr || !object->contents || object->contents->digest == digest ||
      std::ranges::count(object->copies, node, &copy_record::node) > 0)
    add(node, id, serial);
  else
    job_.nodes[node].out.add(drop{id, serial});
}

void copy_manager::add(node_index node, object_id id, copy_serial serial) {
  if (serial == 0)
    return;
  update_tree(id, &broadcast_tree::finish, node);
  auto* object = objects_.find(id);
  if (object == nullptr || !is_stored(object->contents))
    return job_.nodes[node].out.add(drop{id, serial});
  std::erase_if(object->copies, [&](const auto& copy) { return copy.node == node; });
  object->copies.push_back({node, serial});
  if (!object->lineage)
    return;
  object->lineage->loss = nullptr;
  end_rebuild(*object);
  if (job_.nodes.is_driver(node)) {
    if (!job_.gate.is_resumable || object->lineage->replicating)
      end_replication(*object, nullptr);
    objects_.changed.push_back(id);
  }
}

void copy_manager::on(node_index from, const locate& record) {
  // Two nodes may be cut off from each other though both reach the driver. So after this many
  // failed pulls, the driver takes a copy to pass on.
  constexpr std::uint32_t relay_after = 3;
  if (record.failed_tries == 0)
    return send_location(from, record);
  update_tree(record.id, &broadcast_tree::fail, from);
  if (auto* object = objects_.find(record.id)) {
    // The pull that has failed has read nothing.
    object->readers -= object->readers > 0 && object->readers < UINT8_MAX ? 1 : 0;
    if (record.failed_tries == relay_after)
      replicate(*object);
  }
  retries_.push_back({job_.nodes[from].link, record,
                      job_.now + 100ms * std::min(record.failed_tries, relay_after)});
}

void copy_manager::on(node_index, const object_read& record) {
  if (auto* object = objects_.find(record.id))
    note_read(*object);
}

void copy_manager::note_read(object_record& object) {
  object.readers += object.readers < UINT8_MAX ? 1 : 0;
  if (object.lineage && object.lineage->varies)
    replicate(object);
}

void copy_manager::add_replica(object_record& object, object_id replica) {
  if (!is_stored(object.contents) || is_on_driver(object) || object.is_product())
    return;
  if (const auto* twin = objects_.find(replica); twin == nullptr || !is_on_driver(*twin))
    return void(object.more().unreplicable = true);
  // Its serial comes with the node's answer.
  const auto driver = job_.nodes.index_of(link_id::self).value();
  object.copies.push_back({driver, 0});
  job_.nodes[driver].out.add(alias_object{object.id, replica});
}

void copy_manager::answer_retries(bool all) {
  for (const auto& each : std::exchange(retries_, {})) {
    if (!all && job_.now < each.due)
      retries_.push_back(each);
    else if (const auto node = job_.nodes.index_of(each.node))
      send_location(*node, each.asked);
  }
}

void copy_manager::send_location(node_index to, const locate& asked) {
  auto* object = objects_.find(asked.id);
  auto& out = job_.nodes[to].out;
  // A node that was to take it over from a draining one may ask after its last user has let go.
  if (object != nullptr && object->lost() && (!object->dormant || job_.nodes.is_driver(to))) {
    request_rebuild(*object);
    if (!object->rebuilding())
      return out.add(located{asked.id, {}, object->lineage->loss});
    if (object->lineage->seekers.empty())
      sought.emplace_back(asked.id, job_.now);
    return object->lineage->seekers.insert(to);
  }
  std::vector<node_index> holders;
  if (object != nullptr)
    for (const auto& copy : object->copies)
      if (copy.node != to)
        holders.push_back(copy.node);
  std::ranges::reverse(holders);
  located answer{asked.id, {}, holders.empty() ? objects_.loss_of(asked.id) : nullptr};
  if (object != nullptr && !object->copies.empty()) {
    note_read(*object);
    answer.size = object->contents->stored_size;
    answer.digest = object->contents->digest;
  }
  // One that has failed tries each whole copy in turn. One that has a copy pulls nothing.
  if (!holders.empty()) {
    const bool joins_tree = asked.failed_tries == 0 && holders.size() == object->copies.size();
    const auto source = joins_tree ? trees_[asked.id].add(to, holders)
                                   : holders[asked.failed_tries % holders.size()];
    answer.source = job_.nodes[source].about.address;
    answer.is_relayed = std::ranges::count(holders, source) == 0;
  }
  out.add(answer);
}

void copy_manager::update_tree(object_id id, void (broadcast_tree::*event)(node_index),
                               node_index node) {
  if (const auto tree = trees_.find(id); tree != trees_.end()) {
    (tree->second.*event)(node);
    if (tree->second.empty())
      trees_.erase(tree);
  }
}

void copy_manager::forget_pulls(node_index lost) {
  for (auto& [id, tree] : trees_)
    tree.remove(lost);
}

void copy_manager::shed(object_record& dormant) {
  if (dormant.copies.empty())
    return;
  const bool keeps_own = is_safe(dormant);
  if (!keeps_own) {
    const auto* recipe = dormant.lineage ? dormant.lineage->recipe.get() : nullptr;
    // A task that is still running cannot be run again, and may come to wait for its own put.
    if (recipe == nullptr || dormant.lineage->replicating || recipe->lost_journal() ||
        (recipe->extras && recipe->extras->unrepeatable) ||
        objects_.find_unfinished(recipe->spec.id) != nullptr)
      return;
    dormant.lost_with = 0;
  }
  std::erase_if(dormant.copies, [&](const copy_record& copy) {
    const bool goes = !keeps_own || !job_.nodes.is_driver(copy.node);
    if (goes)
      job_.nodes[copy.node].out.add(drop{dormant.id, copy.serial});
    return goes;
  });
}

void copy_manager::forget(object_record& object) {
  if (!trees_.empty())
    trees_.erase(object.id);
  for (const auto& copy : object.copies)
    job_.nodes[copy.node].out.add(drop{object.id, copy.serial});
  if (object.lineage && object.lineage->replicating)
    end_replication(object, objects_.loss_of(object.id));
}

void copy_manager::replicate(object_record& object) {
  const auto driver = job_.nodes.index_of(link_id::self);
  if (!driver || !is_stored(object.contents) || is_safe(object))
    return;
  objects_.touch(object);
  if (is_on_driver(object))
    return end_replication(object, nullptr);
  object.more().is_exposed = false;
  if (!std::exchange(object.lineage->replicating, true))
    job_.nodes[*driver].out.add(replicate_object{object.id, object.contents});
}

void copy_manager::replicate(const requester<value_ptr>& by, object_id id) {
  auto* object = objects_.find(id);
  if (object == nullptr || !is_stored(object->contents))
    return job_.nodes.reply(by, objects_.loss_of(id));
  if (is_safe(*object))
    return job_.nodes.reply(by, nullptr);
  awaiting_replicas_[id].push_back(by);
  replicate(*object);
}

void copy_manager::on(node_index from, const not_copied& record) {
  auto* object = objects_.find(record.id);
  if (record.of_replay) {
    if (object != nullptr && object->is_product() && object->lineage->owed)
      give_up(*object, failure_in(*record.cause));
    return;
  }
  // A node could not take it over from a draining one.
  if (object != nullptr && !job_.nodes.is_driver(from))
    return object->lost() ? void() : replicate(*object);
  // A drain tries again, as room may come.
  for (auto& node : job_.nodes.all())
    node.copies_leaving.erase(record.id);
  if (object == nullptr || !object->lineage || !object->lineage->replicating)
    return;
  object->lineage->unreplicable = true;
  end_replication(*object, record.cause);
  if (!object->lost() && !object->can_be_rebuilt())
    job_.warn_sparingly(describe(failure_in(*record.cause)) +
                        "; it cannot be rebuilt if it is lost");
  objects_.changed.push_back(record.id);
}

/// The object's lineage goes even if the driver had no room, as that is what bounds the tracker's
/// memory. It stays if the copy was for a drain or an actor, or if the holder was out of reach.
void copy_manager::end_replication(object_record& object, const value_ptr& problem) {
  if (const auto waiting = awaiting_replicas_.extract(object.id))
    for (const auto& each : waiting.mapped())
      job_.nodes.reply(each, problem);
  auto& lineage = *object.lineage;
  lineage.replicating = false;
  const auto drains = [&](const auto& copy) { return job_.nodes[copy.node].is_draining(); };
  if (lineage.rebuilding || (problem && (lineage.is_exposed || failure_in(*problem).node.empty() ||
                                         std::ranges::any_of(object.copies, drains))))
    return;
  lineage.recipe = nullptr;
  if (object.is_product())
    logs_to_trim.push_back(std::exchange(lineage.actor, {}));
}

void copy_manager::request_rebuild(object_record& lost) {
  auto& lineage = lost.more();
  if (lineage.loss || std::exchange(lineage.rebuilding, true))
    return;
  record_rebuild(lost);
  // Not by `pin`, as a rebuild passes it on to nobody.
  ++objects_.find_or_lost(lost.id).pins;
  to_rebuild.push_back(lost.id);
}

void copy_manager::give_up(object_record& lost, const failure& why) {
  auto& lineage = *lost.lineage;
  // The first loss of a chain is passed on as it is, or the text would grow with every link.
  lineage.loss = why.kind == failure_kind::object_lost ? failed_value(why)
                                                       : objects_.loss_of(lost.id, describe(why));
  lineage.recipe = nullptr;
  lineage.actor = {};
  end_rebuild(lost);
}

void copy_manager::end_rebuild(object_record& object) {
  auto& lineage = *object.lineage;
  lineage.owed = false;
  if (!std::exchange(lineage.rebuilding, false))
    return;
  record_rebuild(object);
  std::exchange(lineage.seekers, {}).for_each([&](node_index node) {
    send_location(node, {object.id, 0});
  });
  objects_.changed.push_back(object.id);
  if (object.lost() || !object.retained)
    return objects_.unpin(object.id);
  spares_.push_back({object.id, job_.now, object.contents->stored_size});
  spare_bytes_ += object.contents->stored_size;
  release_spares();
}

void copy_manager::release_spares() {
  constexpr auto spare_life = 30s;
  // The last two stay however large they are: a result, and the input from which the next is made.
  for (; !spares_.empty() && (job_.now - spares_.front().since > spare_life ||
                              (spare_bytes_ > job_.settings.lineage_bytes && spares_.size() > 2));
       spares_.pop_front()) {
    spare_bytes_ -= spares_.front().bytes;
    objects_.unpin(spares_.front().id);
  }
}

void copy_manager::record_rebuild(const object_record& object) {
  const auto maker = subject_of(object.maker_kind, object.maker, {});
  const auto subject = maker.empty() ? "an object" : "the result of " + maker;
  if (const auto& loss = object.lineage->loss)
    job_.history.note(mark_kind::failure, object.id, {}, headline(failure_in(*loss)));
  else if (!object.rebuilding())
    job_.history.note(mark_kind::recovery, object.id,
                      object.lost() ? "" : job_.nodes.name_of(object.copies.back().node),
                      subject + " has been rebuilt");
  else
    job_.history.note(mark_kind::rebuild, object.id, {},
                      object.lost_with == 0
                          ? subject + " is needed to rebuild another, and had been freed"
                          : subject + " is needed, and its only copy was lost with node " +
                                job_.nodes.departures.at(object.lost_with - 1).name);
}

} // namespace troupe::lineage
