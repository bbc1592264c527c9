// Taking a job off a node that is draining, so that its leaving costs no rerun.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t most_copies_under_way = 1024;

} // namespace

void tracker::on(node_index from, draining&& record) {
  nodes_[from].about.drain = record.drain;
  place_unplaced();
}

void tracker::unblock(node_index node) {
  for (const auto id : std::exchange(unplaced_, {})) {
    auto* object = find(id);
    if (object == nullptr || !object->task || object->task->state != task_state::unplaced)
      continue;
    if (fits(settings_of(object->task->spec).needs, nodes_[node].about.total) &&
        (!object->actor || is_awaited(*object)))
      schedule(*object, node);
    else
      unplaced_.push_back(id);
  }
}

void tracker::hand_over(node_index node) {
  place_unplaced();
  drain_report left{nodes_[node].about.drain};
  std::vector<object_record*> actors;
  std::vector<object_record*> sole_copies;
  const auto is_here = [&](const copy_record& copy) { return copy.node == node; };
  const auto stays = [&](const copy_record& copy) { return nodes_[copy.node].about.drain == 0; };
  for (const auto& [id, object] : objects_) {
    if (object->actor && object->actor->node == node)
      actors.push_back(object.get());
    else if (!object->actor && task_on(node, id) != nullptr)
      ++left.tasks;
    const auto& copies = object->copies;
    if (std::any_of(copies.begin(), copies.end(), is_here) &&
        std::none_of(copies.begin(), copies.end(), stays))
      sole_copies.push_back(object.get());
  }
  // Two ticks in a row, as actors that are on their way out run nothing either.
  const bool stalled = left.tasks + actors.size() > 0 && nodes_[node].load.running == 0;
  if (std::exchange(nodes_[node].stalled, stalled) && stalled && !unplaced_.empty()) {
    nodes_[node].stalled = false;
    return unblock(node);
  }
  left.actors = actors.size();
  left.objects = sole_copies.size();
  move_actors(actors, left);
  move_copies(node, sole_copies, left);
  if (std::exchange(nodes_[node].left, left) != left)
    nodes_[node].out.add(left);
}

void tracker::move_actors(const std::vector<object_record*>& actors, drain_report& left) {
  const auto has_a_place = [&](const object_record* each) {
    return nodes_.has_room_for(settings_of(each->actor->origin).needs);
  };
  // One that only this node fits must then wait for its return, so it goes last.
  const bool only_those_left =
      left.tasks == 0 && std::none_of(actors.begin(), actors.end(), [&](const auto* each) {
        return has_a_place(each) || each->actor->plan().state == recover::none;
      });
  for (auto* each : actors) {
    auto& actor = *each->actor;
    if (actor.plan().state == recover::none) {
      left.obstacle = subject_of(actor.origin) + " cannot move, as it does not recover";
    } else if (!actor.in_transit() && !each->task && (only_those_left || has_a_place(each))) {
      leave(*each, parting::moving);
    }
  }
}

void tracker::move_copies(node_index node, const std::vector<object_record*>& objects,
                          drain_report& left) {
  std::vector<node_index> takers;
  for (node_index each = 0; each < nodes_.all().size(); ++each)
    if (nodes_[each].takes_work())
      takers.push_back(each);
  auto& under_way = nodes_[node].copies_leaving;
  const auto before = std::exchange(under_way, {});
  for (const auto* each : objects)
    if (const auto found = before.find(each->id);
        found != before.end() && nodes_.index_of(found->second))
      under_way.insert(*found);
  for (auto* each : objects) {
    if (each->lineage && each->lineage->unsecurable)
      left.obstacle = "no node has room for object " + to_string(each->id);
    if (under_way.size() >= most_copies_under_way || under_way.contains(each->id))
      continue;
    if (takers.empty()) {
      secure(*each);
      under_way.emplace(each->id, link_id::self);
    } else {
      // The time is part of it, so that a later try goes to another node.
      const auto turn = each->id.low + static_cast<std::uint64_t>(now_.time_since_epoch() / 1s);
      auto& taker = nodes_[takers[(each->id.high + turn) % takers.size()]];
      taker.out.add(secure_object{each->id, each->contents});
      under_way.emplace(each->id, taker.link);
    }
  }
}

} // namespace troupe::lineage
