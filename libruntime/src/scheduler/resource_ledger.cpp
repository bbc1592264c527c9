#include "scheduler/resource_ledger.hpp"

#include <climits>

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

/// How long a share waits for what may never come free, such as another that the head takes for
/// gone.
constexpr auto share_patience = 1s;
constexpr auto long_running = 1s;

} // namespace

void resource_ledger::on(job& from, hold_share&& record) const {
  const auto id = record.id;
  from.shares[id] = {.terms = std::move(record), .asked_at = node_.now};
}

resources& resource_ledger::account_of(job* owner, object_id id) {
  return share_of(owner, id) != nullptr ? owner->shares.at(id).free : free;
}

void resource_ledger::recount() {
  charge_leases();
  if (settle_shares())
    charge_leases();
}

void resource_ledger::charge_leases() {
  open_accounts();
  usage_ = {};
  for (auto& [link, owner] : node_.jobs) {
    owner->cpus_used = 0;
    for (const auto& [id, held] : owner->reserved) {
      account_of(owner.get(), held.share) -= held.devices;
      if (share_of(owner.get(), held.share) == nullptr)
        usage_.held += held.devices;
    }
  }
  for (auto* worker : node_.workers) {
    const int cpus = worker->cpus_used();
    auto& account = account_of(worker->owner, worker->lease.share);
    account.cpus -= cpus;
    if (needs_devices(worker->lease.needs) && (!worker->idle() || worker->killed)) {
      account -= worker->lease.needs;
      account.cpus += worker->lease.needs.cpus;
    }
    if (worker->owner != nullptr && &account == &free)
      worker->owner->cpus_used += cpus;
    note_usage(*worker);
  }
}

void resource_ledger::open_accounts() {
  free = node_.self.total;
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
    for (auto& [link, owner] : node_.jobs) {
      for (auto& [id, each] : owner->shares) {
        if (each.admitted != earlier)
          continue;
        auto room = node_.self.total;
        room.cpus = each.terms.listed_cpus.value_or(room.cpus);
        room -= reserved_;
        if (earlier ||
            ((each.terms.overcommits ? devices_fit : fits)(each.amount(), room) &&
             reserved_slots_ + each.terms.slots <= node_.self.max_slots.value_or(INT_MAX)))
          admit(each);
      }
    }
  }
  if (reserved_slots_ == 0)
    return;
  invariant(devices_fit(reserved_, node_.self.total), "shares have no device twice");
  free -= reserved_;
  free.cpus = std::max(free.cpus, 0);
}

void resource_ledger::note_usage(const client& worker) {
  if (worker.killed || share_of(worker.owner, worker.lease.share) != nullptr)
    return;
  const auto& needs = worker.lease.needs;
  const bool is_old = node_.now - worker.leased_at > long_running;
  if (is_old)
    usage_.busy.cpus += worker.cpus_used();
  if (needs_devices(needs) && (worker.actors > 0 || (is_old && worker.tasks > 0)))
    (worker.actors > 0 ? usage_.held : usage_.busy) += {0, needs.gpus, needs.custom};
}

bool resource_ledger::has_room(const job& owner, const shape& kind) const {
  if (!kind.entitled && owner.shares.empty())
    return fits(kind.needs, free);
  const auto* own = share_of(&owner, kind.share);
  auto room = own != nullptr ? own->free : free;
  room.cpus = cpus_for(owner, kind);
  for (const auto& [id, kept] : owner.reserved)
    if (kind.entitled && share_of(&owner, kept.share) == own)
      room += kept.devices;
  return fits(kind.needs, room);
}

/// A job that has reserved all of a node's CPUs may use the idle ones for its other work, or that
/// would wait for ever.
int resource_ledger::cpus_for(const job& owner, const shape& kind) const {
  if (owner.shares.empty())
    return free.cpus;
  if (const auto* own = share_of(&owner, kind.share))
    return own->free.cpus;
  if (shares_pending_ || wants_common_cpus(owner, kind))
    return free.cpus;
  int idle = 0;
  for (const auto& [id, each] : owner.shares)
    idle += std::max(each.free.cpus, 0);
  return free.cpus + std::min({idle, reserved_.cpus, node_.self.total.cpus});
}

bool resource_ledger::wants_common_cpus(const job& owner, const shape& kind) const {
  return reserved_slots_ == 0 || (share_of(&owner, kind.share) == nullptr &&
                                  kind.needs.cpus <= node_.self.total.cpus - reserved_.cpus);
}

bool resource_ledger::has_rival_in_share(const client& worker) {
  const auto& owner = *worker.owner;
  const auto id = worker.lease.share;
  const auto& room = owner.shares.at(id).free;
  const auto lacks_only_cpus = [&](const ready_queue& queue) {
    const auto& kind = queue.kind();
    return queue.size() > 0 && kind.share == id && kind.needs.cpus > room.cpus &&
           devices_fit(kind.needs, room);
  };
  const auto waits = [&](actor_id each) {
    const auto& host = *owner.actors.at(each)->host;
    return host.lease.share == id && !host.active();
  };
  return std::ranges::any_of(owner.queues, lacks_only_cpus) ||
         std::ranges::any_of(owner.actors_awaiting_cpu, waits);
}

std::optional<std::string> resource_ledger::verdict_on_share(const share& asked) const {
  const bool overdue = node_.now - asked.asked_at >= share_patience;
  if (!asked.admitted)
    return overdue ? std::optional<std::string>("other allocations have its slots") : std::nullopt;
  const auto amount = asked.amount();
  auto room = free;
  if (devices_fit(amount, room += amount))
    return amount.cpus == 0 || free.cpus >= 0 ? std::optional<std::string>("") : std::nullopt;
  room = node_.self.total;
  room -= reserved_;
  room += amount;
  if (!devices_fit(amount, room -= usage_.held))
    return "actors hold what they need";
  // What a blocked task waits for may need the very resources that the share has set aside.
  for (const auto* worker : node_.workers)
    if (overdue && worker->status.blocked > 0 && devices_overlap(amount, worker->lease.needs) &&
        share_of(worker->owner, worker->lease.share) == nullptr)
      return "a task that is waiting holds what they need";
  return std::nullopt;
}

bool resource_ledger::settle_shares() {
  bool changed = false;
  for (auto& [link, owner] : node_.jobs) {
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

void resource_ledger::report_usage(job& owner) {
  auto now = usage_;
  for (const auto& [link, other] : node_.jobs) {
    for (const auto& [id, each] : other->shares) {
      if (other.get() != &owner && each.admitted) {
        now.reserved += each.amount();
        now.reserved_slots += each.terms.slots;
      }
    }
  }
  // It changes whenever an old task blocks or wakes, and is only a hint.
  if (now.busy != resources{} && node_.now - owner.usage_reported_at < long_running)
    now.busy = owner.usage_reported.busy;
  if (owner.avoided)
    now.busy = node_.self.total;
  if (now == owner.usage_reported)
    return;
  owner.out.add(now);
  owner.usage_reported = std::move(now);
  owner.usage_reported_at = node_.now;
}

void resource_ledger::report_crowding(job& owner) {
  if (node_.now - owner.last_complaint < 50ms)
    return;
  for (auto& queue : owner.queues) {
    if (!queue.kind().entitled || queue.size() == 0)
      continue;
    const auto& needs = queue.kind().needs;
    const auto* own = share_of(&owner, queue.kind().share);
    const auto is_rival = [&](const client& host) {
      return share_of(host.owner, host.lease.share) == own;
    };
    auto room = own != nullptr ? own->amount() : node_.self.total;
    if (own == nullptr)
      room -= reserved_;
    for (const auto* worker : node_.workers)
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
    owner.last_complaint = node_.now;
  }
}

} // namespace troupe::scheduler
