// Nodes that come and go, and the work that waits for them.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

void tracker::open_node(link_id link, node_description about) {
  if (nodes_.index_of(link))
    return;
  if (const auto last = std::find_if(lost_nodes_.rbegin(), lost_nodes_.rend(),
                                     [&](const auto& each) { return each.name == about.name; });
      last != lost_nodes_.rend() && !last->drained) {
    const auto text = fmt::format("node {} is back", about.name);
    history_.note(history::mark_kind::node, {}, about.name, text);
    warn(text);
  }
  const auto name = about.name;
  history_.node_opened(nodes_.add(link, std::move(about)), name);
  place_unplaced();
  outside_.node_opened(link);
}

void tracker::on(node_index from, node_load&& record) { nodes_[from].load = std::move(record); }

void tracker::on(node_index from, output&& record) {
  history_.printed(nodes_[from].about.name, record);
  outside_.print(nodes_[from].link, std::move(record));
}

void tracker::stop(const std::string& why) {
  stopped_ = true;
  history_.logged({}, level::warn, why);
  history_.publish();
  outside_.job_stopped(why);
}

void tracker::link_lost(link_id link) {
  if (link == head_.link())
    head_lost();
  const auto index = nodes_.index_of(link);
  if (!index || stopped_)
    return;
  const node_index lost = *index;
  const auto name = nodes_[lost].about.name;
  const auto news =
      fmt::format("node {} {}", name, nodes_[lost].has_drained() ? "has drained" : "is lost");
  history_.note(history::mark_kind::node, {}, name, news);
  if (!nodes_[lost].has_drained())
    warn(news);
  lost_nodes_.push_back({name, nodes_[lost].has_drained()});
  nodes_[lost].about.runs_work = false;
  allocations_.node_lost(lost);

  // The wait for a node that has drained starts when it leaves.
  const bool was_draining = nodes_[lost].about.drain != 0;
  if (was_draining)
    for (const auto id : unplaced_)
      if (auto* waiting = find(id); waiting != nullptr && waiting->task)
        waiting->task->more().unplaced_since = now_;

  std::vector<object_record*> orphans;
  for (const auto& [id, object] : objects_) {
    object->holders.erase(lost);
    object->watchers.erase(lost);
    if (std::erase_if(object->copies, [&](const auto& copy) { return copy.node == lost; }) > 0)
      object->lost_with = static_cast<std::uint32_t>(lost_nodes_.size());
    if (object->lineage)
      object->lineage->seekers.erase(lost);
    if (object->actor && object->actor->reserved_on == link)
      object->actor->reserved_on.reset();
    note_if_unused(*object);
    if (object->actor ? object->actor->node == lost : task_on(lost, id) != nullptr)
      orphans.push_back(object.get());
  }
  const auto text = "was lost with node " + name;
  for (auto* object : orphans) {
    if (object->actor) {
      incarnation_ended(*object, {object->id,
                                  ending::node_lost,
                                  {.kind = failure_kind::actor_died, .text = text, .node = name}});
    } else {
      auto cause = failure_of(object->task->spec, failure_kind::worker_crashed, text);
      cause.node = name;
      retry(*object, blame::bystander, failed_value(cause));
    }
  }
  nodes_.remove(lost);
  if (was_draining)
    place_unplaced();
  answer_late_locates(true);
  sweep_.needed = true;
}

void tracker::place_unplaced() {
  for (const auto id : std::exchange(unplaced_, {}))
    if (auto* object = find(id);
        object != nullptr && object->task && object->task->state == task_state::unplaced)
      schedule(*object);
}

void tracker::tick() {
  if (stopped_)
    return;
  for (node_index node = 0; node < nodes_.all().size(); ++node)
    if (nodes_[node].about.drain != 0)
      hand_over(node);
  expire_requests();
  allocations_.tick();
  nodes_.forget_refusals();
  answer_late_locates(false);
  expire_unplaced();
  release_spares();
  report_slow_rebuilds();
  sweep_if_due();
  end_surveys();
  end_kills();
  history_.publish();
}

void tracker::expire_unplaced() {
  // They are in order of age.
  const auto waiting = std::exchange(unplaced_, {});
  auto next = waiting.begin();
  for (; next != waiting.end(); ++next) {
    auto* object = find(*next);
    if (object == nullptr || !object->task || object->task->state != task_state::unplaced)
      continue;
    if (now_ - object->task->more().unplaced_since < limits::placement_wait)
      break;
    if (object->actor && !is_awaited(*object)) {
      object->task->extras->unplaced_since = now_;
      unplaced_.push_back(object->id);
      continue;
    }
    const auto& spec = object->task->spec;
    if (const auto node = nodes_.last_resort(settings_of(spec).needs)) {
      schedule(*object, node);
      continue;
    }
    const bool cut_off = nodes_.working().empty();
    const auto seconds = limits::placement_wait.count();
    fail(*object,
         failed_value(cut_off
                          ? failure_of(spec, failure_kind::cluster_unreachable,
                                       fmt::format("cannot run, as no node of the cluster has "
                                                   "answered for {} s",
                                                   seconds))
                          : failure_of(spec, failure_kind::unschedulable,
                                       fmt::format("needs {}, but every node that has as much "
                                                   "has been down for {} s",
                                                   describe(settings_of(spec).needs), seconds))));
  }
  unplaced_.insert(unplaced_.begin(), next, waiting.end());
}

} // namespace troupe::lineage
