// An actor holds its GPUs and custom resources for life, so they are kept for it while it restarts.
#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

void scheduler::reserve(job& owner, actor_id id, resources needs) {
  needs.cpus = 0;
  if (needs_devices(needs))
    owner.reserved[id] = std::move(needs);
}

void scheduler::on(job& from, unreserve&& record) { from.reserved.erase(record.id); }

bool scheduler::has_room(const job& owner, const shape& kind) const {
  if (!kind.entitled)
    return fits(kind.needs, free_);
  auto room = free_;
  for (const auto& [id, devices] : owner.reserved)
    room += devices;
  return fits(kind.needs, room);
}

void scheduler::report_crowding(job& owner) {
  if (now_ - owner.last_complaint < 50ms)
    return;
  for (auto& queue : owner.queues) {
    if (!queue.kind().entitled || queue.size() == 0)
      continue;
    const auto& needs = queue.kind().needs;
    auto room = self_.total;
    for (const auto* worker : workers_)
      if (worker->actors > 0)
        room -= worker->lease.needs;
    if (devices_fit(needs, room))
      continue;
    crowded_out news{queue.front()->spec.id, {}};
    for (const auto& [id, each] : owner.actors)
      if (each->host != nullptr && devices_overlap(needs, each->host->lease.needs))
        news.holders.push_back(id);
    owner.out.add(news);
    owner.last_complaint = now_;
  }
}

} // namespace troupe::scheduler
