// This node's shares of allocations. Each is an account of its own, taken out of the node's.
//
// A share is admitted once it fits beside the others, and from then on no new work takes its
// resources. It is ready once the work that had them has ended.
#include <algorithm>
#include <climits>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

/// How long a share waits for what may never come free, such as another that the head takes for
/// gone.
constexpr auto share_patience = 1s;
constexpr auto long_running = 1s;

} // namespace

void scheduler::on(job& from, hold_share&& record) {
  const auto id = record.id;
  from.shares[id] = {.terms = std::move(record), .asked_at = now_};
}

void scheduler::on(job& from, drop_share&& record) { from.shares.erase(record.id); }

const share* scheduler::share_of(const job* owner, object_id id) {
  if (owner == nullptr || id == object_id{})
    return nullptr;
  const auto found = owner->shares.find(id);
  return found != owner->shares.end() && found->second.ready ? &found->second : nullptr;
}

resources& scheduler::account_of(job* owner, object_id id) {
  return share_of(owner, id) != nullptr ? owner->shares.at(id).free : free_;
}

void scheduler::open_accounts() {
  free_ = self_.total;
  reserved_ = {};
  reserved_slots_ = 0;
  shares_pending_ = false;
  const auto admit = [&](share& each) {
    each.admitted = true;
    each.free = each.amount();
    reserved_ += each.free;
    reserved_slots_ += each.terms.slots;
    shares_pending_ = shares_pending_ || !each.ready;
  };
  for (const bool earlier : {true, false}) {
    for (auto& [link, owner] : jobs_) {
      for (auto& [id, each] : owner->shares) {
        if (each.admitted != earlier)
          continue;
        auto room = self_.total;
        room.cpus = each.terms.listed_cpus.value_or(room.cpus);
        room -= reserved_;
        if (earlier || ((each.terms.overcommits ? devices_fit : fits)(each.amount(), room) &&
                        reserved_slots_ + each.terms.slots <= self_.max_slots.value_or(INT_MAX)))
          admit(each);
      }
    }
  }
  if (reserved_slots_ == 0)
    return;
  free_ -= reserved_;
  free_.cpus = std::max(free_.cpus, 0);
}

/// A job that has reserved all of a node's CPUs may use the idle ones for its other work, or that
/// would wait for ever.
int scheduler::cpus_for(const job& owner, const shape& kind) const {
  if (owner.shares.empty())
    return free_.cpus;
  if (const auto* own = share_of(&owner, kind.share))
    return own->free.cpus;
  if (shares_pending_ || wants_common_cpus(owner, kind))
    return free_.cpus;
  int idle = 0;
  for (const auto& [id, each] : owner.shares)
    idle += std::max(each.free.cpus, 0);
  return free_.cpus + std::min({idle, reserved_.cpus, self_.total.cpus});
}

bool scheduler::wants_common_cpus(const job& owner, const shape& kind) const {
  return reserved_slots_ == 0 || (share_of(&owner, kind.share) == nullptr &&
                                  kind.needs.cpus <= self_.total.cpus - reserved_.cpus);
}

bool scheduler::has_rival_in_share(const client& worker) {
  const auto& owner = *worker.owner;
  const auto id = worker.lease.share;
  const auto& room = owner.shares.at(id).free;
  return std::any_of(owner.queues.begin(), owner.queues.end(),
                     [&](const ready_queue& queue) {
                       const auto& kind = queue.kind();
                       return queue.size() > 0 && kind.share == id && kind.needs.cpus > room.cpus &&
                              devices_fit(kind.needs, room);
                     }) ||
         std::any_of(owner.hungry_actors.begin(), owner.hungry_actors.end(), [&](actor_id each) {
           const auto& host = *owner.actors.at(each)->host;
           return host.lease.share == id && !host.active();
         });
}

std::optional<std::string> scheduler::verdict_on_share(const share& asked) const {
  const bool overdue = now_ - asked.asked_at >= share_patience;
  if (!asked.admitted)
    return overdue ? std::optional<std::string>("other allocations have its slots") : std::nullopt;
  const auto amount = asked.amount();
  auto room = free_;
  if (devices_fit(amount, room += amount))
    return amount.cpus == 0 || free_.cpus >= 0 ? std::optional<std::string>("") : std::nullopt;
  room = self_.total;
  room -= reserved_;
  room += amount;
  if (!devices_fit(amount, room -= usage_.held))
    return "actors hold what they need";
  // What a blocked task waits for may need the very resources that the share has set aside.
  for (const auto* worker : workers_)
    if (overdue && worker->status.blocked > 0 && devices_overlap(amount, worker->lease.needs) &&
        share_of(worker->owner, worker->lease.share) == nullptr)
      return "a task that is waiting holds what they need";
  return std::nullopt;
}

bool scheduler::settle_shares() {
  bool changed = false;
  for (auto& [link, owner] : jobs_) {
    for (auto next = owner->shares.begin(); next != owner->shares.end();) {
      auto& [id, each] = *next;
      const auto problem = each.ready ? std::nullopt : verdict_on_share(each);
      if (problem) {
        owner->out.add(share_news{id, each.terms.round, *problem});
        changed = each.ready = true;
      }
      next = problem && !problem->empty() ? owner->shares.erase(next) : std::next(next);
    }
  }
  return changed;
}

void scheduler::note_usage(const client& worker) {
  if (worker.killed || share_of(worker.owner, worker.lease.share) != nullptr)
    return;
  const auto& needs = worker.lease.needs;
  const bool is_old = now_ - worker.leased_at > long_running;
  if (is_old)
    usage_.busy.cpus += worker.cpus_used();
  if (needs_devices(needs) && (worker.actors > 0 || (is_old && worker.tasks > 0)))
    (worker.actors > 0 ? usage_.held : usage_.busy) += {0, needs.gpus, needs.custom};
}

void scheduler::report_usage(job& owner) {
  auto now = usage_;
  for (const auto& [link, other] : jobs_) {
    for (const auto& [id, each] : other->shares) {
      if (other.get() != &owner && each.admitted) {
        now.reserved += each.amount();
        now.reserved_slots += each.terms.slots;
      }
    }
  }
  // It changes whenever an old task blocks or wakes, and is only a hint.
  if (now.busy != resources{} && now_ - owner.usage_reported_at < long_running)
    now.busy = owner.usage_reported.busy;
  if (now == owner.usage_reported)
    return;
  owner.out.add(now);
  owner.usage_reported = std::move(now);
  owner.usage_reported_at = now_;
}

} // namespace troupe::scheduler
