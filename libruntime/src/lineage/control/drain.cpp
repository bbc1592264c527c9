#include "lineage/control/drain.hpp"

#include "lineage/control/work_router.hpp"

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t most_copies_under_way = 1024;

/// Gives a draining node the work that fits nowhere else, as its own may be waiting for that.
void unblock(actor_layer& job, node_index node) {
  for (const auto id : std::exchange(job.placement.unplaced, {})) {
    auto* object = job.placement.find_unplaced(id);
    if (object == nullptr)
      continue;
    if (fits(settings_of(object->task->spec).needs, job.nodes[node].about.total) &&
        (!object->actor || job.actors.is_awaited(*object)))
      work_router(job).schedule(*object, node);
    else
      job.placement.unplaced.push_back(id);
  }
}

void move_actors(actor_layer& job, const std::vector<object_record*>& actors, drain_report& left) {
  const auto has_a_place = [&](const object_record* each) {
    return job.nodes.has_room_for(each->actor->needs());
  };
  // An actor that fits only this node must wait for the node's return, so it moves last.
  const bool only_those_left =
      left.tasks == 0 && std::ranges::none_of(actors, [&](const auto* each) {
        return has_a_place(each) || each->actor->plan().state == recover::none;
      });
  for (auto* each : actors) {
    auto& actor = *each->actor;
    if (actor.plan().state == recover::none)
      left.obstacle = subject_of(actor.origin) + " cannot move, as it does not recover";
    else if (!actor.in_transit() && !each->task && (only_those_left || has_a_place(each)))
      job.actors.lives.shut_down(*each, shutdown_mode::moving);
  }
}

void move_copies(actor_layer& job, node_index node, const std::vector<object_record*>& objects,
                 drain_report& left) {
  std::vector<node_index> takers;
  for (node_index each = 0; each < job.nodes.all().size(); ++each)
    if (job.nodes[each].takes_work())
      takers.push_back(each);
  auto& under_way = job.nodes[node].copies_leaving;
  const auto before = std::exchange(under_way, {});
  for (const auto* each : objects)
    if (const auto found = before.find(each->id);
        found != before.end() && job.nodes.index_of(found->second))
      under_way.insert(*found);
  for (auto* each : objects) {
    if (each->unreplicable())
      left.obstacle = "no node has room for object " + to_string(each->id);
    if (under_way.size() >= most_copies_under_way || under_way.contains(each->id))
      continue;
    if (takers.empty()) {
      job.copies.replicate(*each);
      under_way.emplace(each->id, link_id::self);
    } else {
      // The choice depends on the time, so that a later try goes to another node.
      const auto turn = each->id.low + static_cast<std::uint64_t>(job.now.time_since_epoch() / 1s);
      auto& taker = job.nodes[takers[(each->id.high + turn) % takers.size()]];
      taker.out.add(replicate_object{each->id, each->contents});
      under_way.emplace(each->id, taker.link);
    }
  }
}

} // namespace

void hand_over(actor_layer& job, node_index node) {
  work_router(job).place_unplaced();
  drain_report left{job.nodes[node].about.drain};
  std::vector<object_record*> actors;
  std::vector<object_record*> sole_copies;
  const auto is_here = [&](const copy_record& copy) { return copy.node == node; };
  const auto stays = [&](const copy_record& copy) { return !job.nodes[copy.node].is_draining(); };
  for (const auto& [id, object] : job.objects.all()) {
    if (object->host() == node && object->actor)
      actors.push_back(object.get());
    else if (object->host() == node)
      ++left.tasks;
    const auto& copies = object->copies;
    if (std::ranges::any_of(copies, is_here) && std::ranges::none_of(copies, stays))
      sole_copies.push_back(object.get());
  }
  // A stall counts at its second tick, as actors that are just leaving run nothing either.
  const bool stalled = left.tasks + actors.size() > 0 && job.nodes[node].load.running == 0;
  if (std::exchange(job.nodes[node].stalled, stalled) && stalled &&
      !job.placement.unplaced.empty()) {
    job.nodes[node].stalled = false;
    return unblock(job, node);
  }
  left.actors = actors.size();
  left.objects = sole_copies.size();
  move_actors(job, actors, left);
  move_copies(job, node, sole_copies, left);
  if (std::exchange(job.nodes[node].left, left) != left)
    job.nodes[node].out.add(left);
}

} // namespace troupe::lineage
