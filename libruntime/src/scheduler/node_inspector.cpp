#include "scheduler/node_inspector.hpp"

#include <fmt/core.h>

namespace troupe::scheduler {

using namespace protocol;

node_status node_inspector::status() const {
  constexpr std::size_t most_actors_listed = 1000;
  const auto stored = node_.store.used();
  node_status all{.name = node_.self.name,
                  .total = node_.self.total,
                  .free = ledger_.free,
                  .finished = work_.finished_count(),
                  .store_objects = stored.objects,
                  .store_bytes = stored.memory_bytes,
                  .spilled_bytes = stored.disk_bytes};
  // A task that wakes from a wait goes on, even if its CPU has been given to another.
  all.free.cpus = std::max(all.free.cpus, 0);
  all.reserved_slots = ledger_.reserved_slots();
  if (node_.self.drain != 0)
    all.left = left_to_drain();
  for (const auto* worker : node_.workers)
    all.workers.push_back(worker->pid);
  for (const auto& [link, owner] : node_.jobs) {
    job_status one{
        owner->about.job, owner->about.name, owner->tasks.size(), owner->actors.size(), {}};
    for (const bool named : {true, false})
      for (const auto& [id, each] : owner->actors)
        if (each->name.empty() != named && one.actors.size() < most_actors_listed)
          one.actors.push_back(
              {id, each->name, each->host != nullptr ? each->host->pid : 0, each->is_durable});
    all.jobs.push_back(std::move(one));
    if (owner->avoided)
      all.trouble = fmt::format("avoided by job {}: {}", owner->about.name, owner->trouble.cause());
  }
  return all;
}

drain_report node_inspector::left_to_drain() const {
  drain_report all{node_.self.drain};
  for (const auto& [link, each] : node_.jobs) {
    const auto left = each->left.drain == node_.self.drain
                          ? each->left
                          : drain_report{.tasks = 1, .obstacle = "its driver has not answered"};
    all.tasks += left.tasks;
    all.actors += left.actors;
    all.objects += left.objects;
    if (!left.obstacle.empty())
      all.obstacle = fmt::format("in job {}, {}", each->about.name, left.obstacle);
  }
  return all;
}

std::string node_inspector::why_queued(const job& owner, const shape& kind) const {
  if (owner.trouble.cannot_start())
    return owner.trouble.cause();
  return fmt::format(
      "needs {} and is queued on node {}, where {}", describe(kind.needs), node_.self.name,
      share_of(&owner, kind.share) != nullptr  ? "its slots are in use"
      : !devices_fit(kind.needs, ledger_.free) ? "other work holds them"
      : node_.memory_short                     ? "memory is short"
      : ledger_.reserved_slots() > 0           ? "allocations have " + describe(ledger_.reserved())
                                               : describe(ledger_.free) + " are free");
}

void node_inspector::on(job& from, explain&& record) const {
  const auto* slow = from.tasks.find(record.id);
  if (slow == nullptr || slow->state() == task_state::waiting ||
      (slow->state() == task_state::dispatched && record.id == record.awaited))
    return;
  from.out.add(explanation{record.awaited, record.id,
                           slow->state() == task_state::dispatched
                               ? "is running on node " + node_.self.name
                           : slow->state() == task_state::fetching
                               ? "is fetching its arguments to node " + node_.self.name
                               : why_queued(from, work_.shape_of(*slow))});
}

std::vector<resource_holder> node_inspector::holders_of(const job& asker, const shape& kind) const {
  std::vector<resource_holder> all;
  if (ledger_.has_room(asker,
                       {.needs = {0, kind.needs.gpus, kind.needs.custom}, .share = kind.share}))
    return all;
  // Work that has devices has its process to itself, so it is the last that was sent there.
  for (const auto* worker : node_.workers)
    if (worker->owner != nullptr && !worker->idle() &&
        devices_overlap(kind.needs, worker->lease.needs))
      all.push_back({worker->last_task, worker->owner == &asker ? "" : worker->owner->about.name});
  return all;
}

void node_inspector::on(job& from, survey&& record) const {
  node_activity news{record.token, 0, {}};
  for (auto& queue : from.queues)
    if (const auto& kind = queue.kind(); queue.size() > 0)
      news.queues.push_back({kind.needs, queue.front()->spec.id, queue.size(),
                             why_queued(from, kind), holders_of(from, kind)});
  for (auto& [link, each] : node_.clients) {
    if (each->owner == &from && !each->killed) {
      each->out.add(record);
      ++news.clients;
    }
  }
  from.out.add(news);
}

void node_inspector::inquire(object_id job_id, inquiry about,
                             std::function<void(wait_report)> answered) {
  auto* owner = node_.find_job(job_id);
  if (owner == nullptr)
    return;
  // A tracker that is stopped answers nobody, and those who asked first have given up.
  if (constexpr std::size_t most_waiting = 64; owner->inquirers.size() == most_waiting)
    owner->inquirers.erase(owner->inquirers.begin());
  about.token = ++last_inquiry_;
  owner->inquirers[about.token] = std::move(answered);
  owner->out.add(about);
}

void node_inspector::on(job& from, wait_report&& record) {
  if (const auto waiting = from.inquirers.extract(record.token))
    waiting.mapped()(std::move(record));
}

} // namespace troupe::scheduler
