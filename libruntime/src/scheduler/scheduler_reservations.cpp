// An actor holds its GPUs and custom resources for life, so they are kept for it while it restarts.
#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

void scheduler::reserve(job& owner, actor_id id, const shape& kind) {
  if (needs_devices(kind.needs))
    owner.reserved[id] = {{0, kind.needs.gpus, kind.needs.custom}, kind.share};
}

void scheduler::on(job& from, unreserve&& record) { from.reserved.erase(record.id); }

bool scheduler::has_room(const job& owner, const shape& kind) const {
  if (!kind.entitled && owner.shares.empty())
    return fits(kind.needs, free_);
  const auto* own = share_of(&owner, kind.share);
  auto room = own != nullptr ? own->free : free_;
  room.cpus = cpus_for(owner, kind);
  for (const auto& [id, kept] : owner.reserved)
    if (kind.entitled && share_of(&owner, kept.share) == own)
      room += kept.devices;
  return fits(kind.needs, room);
}

void scheduler::report_crowding(job& owner) {
  if (now_ - owner.last_complaint < 50ms)
    return;
  for (auto& queue : owner.queues) {
    if (!queue.kind().entitled || queue.size() == 0)
      continue;
    const auto& needs = queue.kind().needs;
    const auto* own = share_of(&owner, queue.kind().share);
    const auto is_rival = [&](const client& host) {
      return share_of(host.owner, host.lease.share) == own;
    };
    auto room = own != nullptr ? own->amount() : self_.total;
    if (own == nullptr)
      room -= reserved_;
    for (const auto* worker : workers_)
      if (worker->actors > 0 && is_rival(*worker))
        room -= worker->lease.needs;
    if (devices_fit(needs, room))
      continue;
    crowded_out news{queue.front()->spec.id, {}};
    for (const auto& [id, each] : owner.actors)
      if (each->host != nullptr && is_rival(*each->host) &&
          devices_overlap(needs, each->host->lease.needs))
        news.holders.push_back(id);
    owner.out.add(news);
    owner.last_complaint = now_;
  }
}

} // namespace troupe::scheduler
