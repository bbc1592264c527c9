// Where the copies of stored objects are, and getting one to the driver.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

/// After this many failed pulls, two nodes may be cut off from each other though both reach the
/// driver, which then takes a copy to pass on.
constexpr std::uint32_t relay_after = 3;

} // namespace

bool tracker::is_safe(const object_record& object) {
  return std::any_of(object.copies.begin(), object.copies.end(),
                     [&](const auto& copy) { return is_driver(copy.node); });
}

bool tracker::is_exposed(const object_record& object) {
  return !object.copies.empty() && !object.can_be_rebuilt() && !is_safe(object) &&
         !(object.lineage && object.lineage->unsecurable);
}

void tracker::on(node_index from, copied&& record) { add_copy(from, record.id, record.serial); }

void tracker::offer_copy(node_index node, object_id id, copy_serial serial, std::uint64_t digest) {
  if (serial == 0)
    return;
  const auto* object = find(id);
  // A node that had the first value has kept that one.
  if (object == nullptr || !object->contents || object->contents->digest == digest ||
      std::any_of(object->copies.begin(), object->copies.end(),
                  [&](const auto& copy) { return copy.node == node; }))
    add_copy(node, id, serial);
  else
    nodes_[node].out.add(drop{id, serial});
}

void tracker::add_copy(node_index node, object_id id, copy_serial serial) {
  if (serial == 0)
    return;
  auto* object = find(id);
  if (object == nullptr || !is_stored(object->contents))
    return nodes_[node].out.add(drop{id, serial});
  std::erase_if(object->copies, [&](const auto& copy) { return copy.node == node; });
  object->copies.push_back({node, serial});
  if (!object->lineage)
    return;
  object->lineage->loss = nullptr;
  end_rebuild(*object);
  if (is_driver(node)) {
    end_securing(*object, nullptr);
    newly_settled_.push_back(id);
  }
}

void tracker::on(node_index from, locate&& record) {
  if (record.failed_tries == 0)
    return send_location(from, record);
  if (auto* object = find(record.id); object != nullptr && record.failed_tries == relay_after)
    secure(*object);
  late_locates_.push_back(
      {nodes_[from].link, record, now_ + 100ms * std::min(record.failed_tries, relay_after)});
}

void tracker::answer_late_locates(bool all) {
  for (const auto& each : std::exchange(late_locates_, {})) {
    if (!all && now_ < each.due)
      late_locates_.push_back(each);
    else if (const auto node = nodes_.index_of(each.node))
      send_location(*node, each.asked);
  }
}

void tracker::send_location(node_index to, const locate& asked) {
  auto* object = find(asked.id);
  std::vector<std::string> sources;
  // A node that was to take it over from a draining one may ask after its last user has let go.
  if (object != nullptr && object->lost() && (!object->dormant || is_driver(to))) {
    want_copy(*object);
    if (object->rebuilding() && object->lineage->seekers.empty())
      sought_.emplace_back(asked.id, now_);
    if (object->rebuilding())
      return object->lineage->seekers.insert(to);
    return nodes_[to].out.add(located{asked.id, {}, object->lineage->loss});
  }
  if (object != nullptr)
    for (const auto& copy : object->copies)
      if (copy.node != to)
        sources.push_back(nodes_[copy.node].about.address);
  if (sources.empty())
    return nodes_[to].out.add(located{asked.id, {}, loss_of(asked.id)});
  // The newest copy first, so that a broadcast spreads as a tree.
  const auto choice = sources.size() - 1 - asked.failed_tries % sources.size();
  nodes_[to].out.add(located{asked.id, sources[choice], nullptr});
}

void tracker::secure(object_record& object) {
  const auto driver = nodes_.index_of(link_id::self);
  if (driver && is_stored(object.contents) && !is_safe(object) &&
      !std::exchange(object.more().securing, true))
    nodes_[*driver].out.add(secure_object{object.id, object.contents});
}

void tracker::ask_to_secure(const asker& by, object_id id) {
  auto* object = find(id);
  if (object == nullptr || !is_stored(object->contents))
    return reply(by, loss_of(id));
  if (is_safe(*object))
    return reply(by, value_ptr());
  securers_[id].push_back(by);
  secure(*object);
}

void tracker::on(node_index from, not_copied&& record) {
  if (auto* product = is_driver(from) ? nullptr : find_product(record.id);
      product != nullptr && product->lineage->owed)
    return give_up(*product, failure_in(*record.cause));
  auto* object = find(record.id);
  // Another node has failed to take it over from one that is draining.
  if (object != nullptr && !is_driver(from))
    return object->lost() ? void() : secure(*object);
  // A drain tries again, as room may come.
  for (auto& node : nodes_.all())
    node.copies_leaving.erase(record.id);
  if (object == nullptr || !object->lineage || !object->lineage->securing)
    return;
  object->lineage->unsecurable = true;
  end_securing(*object, record.cause);
  if (!object->lost() && !object->can_be_rebuilt())
    warn_sparingly(
        fmt::format("{}; it cannot be rebuilt if it is lost", describe(failure_in(*record.cause))));
  newly_settled_.push_back(record.id);
}

/// Its lineage goes even if the driver has no room, as that is what keeps the home's memory
/// bounded. It stays if the copy was for a drain, or its holder was out of reach.
void tracker::end_securing(object_record& object, const value_ptr& problem) {
  if (const auto waiting = securers_.extract(object.id))
    for (const auto& each : waiting.mapped())
      reply(each, problem);
  auto& lineage = *object.lineage;
  lineage.securing = false;
  const auto drains = [&](const copy_record& copy) { return nodes_[copy.node].about.drain != 0; };
  if (lineage.rebuilding ||
      (problem && (failure_in(*problem).node.empty() ||
                   std::any_of(object.copies.begin(), object.copies.end(), drains))))
    return;
  lineage.recipe = nullptr;
  if (auto* maker = find(std::exchange(lineage.actor, {})); maker != nullptr && maker->actor)
    trim_log(*maker->actor);
}

} // namespace troupe::lineage
