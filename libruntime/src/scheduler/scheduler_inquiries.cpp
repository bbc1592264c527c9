// What a node says about work that waits, and the workers that it kills for users' tests.
#include <algorithm>

#include <fmt/core.h>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;

std::string scheduler::why_queued(const job& owner, const shape& kind) const {
  return fmt::format("needs {} and is queued on node {}, where {}", describe(kind.needs),
                     self_.name,
                     share_of(&owner, kind.share) != nullptr ? "its slots are in use"
                     : !devices_fit(kind.needs, free_)       ? "other work holds them"
                     : memory_short_                         ? "memory is short"
                     : reserved_slots_ > 0 ? "allocations have " + describe(reserved_)
                                           : describe(free_) + " are free");
}

void scheduler::on(job& from, explain&& record) {
  const auto* slow = from.tasks.find(record.id);
  if (slow == nullptr || slow->state == task_state::waiting ||
      (slow->state == task_state::dispatched && record.id == record.awaited))
    return;
  from.out.add(explanation{
      record.awaited, record.id,
      slow->state == task_state::dispatched ? "is running on node " + self_.name
      : slow->state == task_state::fetching ? "is fetching its arguments to node " + self_.name
                                            : why_queued(from, shape_of(*slow))});
}

std::vector<resource_holder> scheduler::holders_of(const job& asker, const shape& kind) const {
  std::vector<resource_holder> all;
  if (has_room(asker, {.needs = {0, kind.needs.gpus, kind.needs.custom}, .share = kind.share}))
    return all;
  // Work that has devices has its process to itself, so it is the last that was sent there.
  for (const auto* worker : workers_)
    if (worker->owner != nullptr && !worker->idle() &&
        devices_overlap(kind.needs, worker->lease.needs))
      all.push_back({worker->last_task, worker->owner == &asker ? "" : worker->owner->about.name});
  return all;
}

void scheduler::on(job& from, survey&& record) {
  node_activity news{record.token, 0, {}};
  for (auto& queue : from.queues)
    if (const auto& kind = queue.kind(); queue.size() > 0)
      news.queues.push_back({kind.needs, queue.front()->spec.id, queue.size(),
                             why_queued(from, kind), holders_of(from, kind)});
  for (auto& [link, each] : clients_) {
    if (each->owner == &from && !each->killed) {
      each->out.add(record);
      ++news.clients;
    }
  }
  from.out.add(news);
}

bool scheduler::inquire(object_id job_id, inquiry about, std::function<void(account)> answered) {
  const auto found = find_job(job_id);
  if (found == jobs_.end())
    return false;
  auto& owner = *found->second;
  // A home that is stopped answers nobody, and those who asked first have given up.
  if (constexpr std::size_t most_waiting = 64; owner.inquirers.size() == most_waiting)
    owner.inquirers.erase(owner.inquirers.begin());
  about.token = ++last_inquiry_;
  owner.inquirers[about.token] = std::move(answered);
  owner.out.add(about);
  return true;
}

void scheduler::on(job& from, account&& record) {
  if (const auto waiting = from.inquirers.extract(record.token))
    waiting.mapped()(std::move(record));
}

void scheduler::on(job& from, kill_order&& record) {
  const auto* hosted = lookup(from.actors, record.id);
  const auto* sent = from.tasks.find(record.id);
  const auto is_meant = [&](const client& worker) {
    return record.id == object_id{} || (hosted != nullptr && hosted->host == &worker) ||
           (sent != nullptr && sent->state == task_state::dispatched &&
            sent->worker == worker.link);
  };
  auto& doomed = from.kills[record.token];
  from.ending = from.ending || record.dismisses;
  for (auto* worker : workers_) {
    if (worker->owner == &from &&
        (record.dismisses || (worker->heard_from && !worker->killed && is_meant(*worker)))) {
      doomed.push_back(worker->link);
      record.dismisses ? dismiss(*worker) : kill(*worker);
    }
  }
  report_kills(from);
}

void scheduler::report_kills(job& owner) {
  std::erase_if(owner.kills, [&](const auto& item) {
    const auto& [token, doomed] = item;
    if (std::any_of(doomed.begin(), doomed.end(),
                    [this](link_id link) { return clients_.contains(link); }))
      return false;
    owner.out.add(workers_killed{token, static_cast<int>(doomed.size())});
    return true;
  });
}

} // namespace troupe::scheduler
