#include "scheduler/starvation_guard.hpp"

namespace troupe::scheduler {

using namespace std::chrono_literals;

namespace {

constexpr auto starvation = 100ms;
constexpr instant::duration first_hold = 1s;

bool is_wide(const resources& needs) {
  return needs.cpus > 1 || needs.gpus > 1 ||
         std::ranges::any_of(needs.custom, [](const auto& item) { return item.second > 1; });
}

bool has_waiting_work(const job& owner) {
  return !owner.actors_awaiting_cpu.empty() ||
         std::ranges::any_of(owner.queues, [](const auto& queue) { return queue.size() > 0; });
}

} // namespace

std::vector<starvation_guard::claimant> starvation_guard::claimants() {
  std::vector<claimant> found;
  const auto consider = [&](claim& state, claimant next) {
    if (!holds(state, *next.owner, next.kind))
      return;
    next.since = state.since.value();
    const auto rival = std::ranges::find_if(found, [&](const claimant& each) {
      return &account_of(each.owner, each.kind) == &account_of(next.owner, next.kind);
    });
    if (rival == found.end())
      found.push_back(std::move(next));
    else if (next.since < rival->since)
      *rival = std::move(next);
  };
  for (auto& [link, owner] : node_.jobs) {
    for (auto& queue : owner->queues) {
      if (!is_wide(queue.kind().needs))
        continue;
      if (queue.size() == 0 || owner->ending || has_its_share(*owner, queue.kind()))
        queue.starving = {};
      else if (is_its_turn(*owner, queue))
        consider(queue.starving, {owner.get(), &queue, {}, queue.kind(), {}});
    }
    for (const auto id : owner->actors_awaiting_cpu) {
      auto& callee = *owner->actors.at(id);
      // It has its devices for life.
      const auto& host = *callee.host;
      const shape kind{.needs = {host.lease.needs.cpus}, .share = host.lease.share};
      if (kind.needs.cpus > 1 && !host.active() && host.status.blocked == 0)
        consider(callee.starving, {owner.get(), nullptr, id, kind, {}});
    }
  }
  return found;
}

bool starvation_guard::is_its_turn(job& owner, ready_queue& queue) const {
  const auto& needs = queue.kind().needs;
  const auto& account = account_of(&owner, queue.kind());
  return std::ranges::none_of(owner.queues, [&](ready_queue& other) {
    const auto& theirs = other.kind().needs;
    const bool competes = devices_overlap(needs, theirs) ||
                          (needs.cpus > 0 && theirs.cpus > 0 && devices_fit(theirs, account));
    return other.size() > 0 && competes && !is_wide(theirs) &&
           &account_of(&owner, other.kind()) == &account &&
           other.front()->sequence < queue.front()->sequence;
  });
}

/// Such work is running, and another job that waits has no more CPUs than this one.
bool starvation_guard::has_its_share(const job& owner, const shape& kind) const {
  return std::ranges::any_of(node_.workers,
                             [&](const client* each) {
                               return each->owner == &owner && each->active() &&
                                      each->lease.needs == kind.needs;
                             }) &&
         std::ranges::any_of(node_.jobs, [&](const auto& item) {
           const job& other = *item.second;
           return &other != &owner && other.cpus_used <= owner.cpus_used && has_waiting_work(other);
         });
}

bool starvation_guard::holds(claim& state, job& owner, const shape& kind) const {
  const auto now = node_.now;
  if (now - *(state.since = state.since.value_or(now)) <= starvation)
    return false;
  if (state.held_from) {
    const auto waited = *state.held_from - state.old_before.value_or(*state.held_from);
    if (now - *state.held_from < std::max(first_hold, 2 * waited))
      return true;
    state.old_before = std::exchange(state.held_from, std::nullopt);
  }
  if (!fits_beside(state.old_before.value_or(instant::min()), owner, kind))
    return false;
  state.held_from = now;
  return true;
}

bool starvation_guard::fits_beside(instant then, job& owner, const shape& kind) const {
  const auto* own = share_of(&owner, kind.share);
  auto room = own != nullptr ? own->amount() : node_.self.total;
  if (own == nullptr)
    room -= ledger_.reserved();
  for (const auto* each : node_.workers) {
    if (each->idle() || share_of(each->owner, each->lease.share) != own)
      continue;
    const bool is_old = each->last_progress <= then;
    room.cpus -= is_old ? each->cpus_used() : 0;
    if (is_old || each->actors > 0)
      room -= {0, each->lease.needs.gpus, each->lease.needs.custom};
  }
  // An actor that restarts needs its devices back, which a hold would keep from it.
  for (const auto& [link, each] : node_.jobs)
    for (const auto& [id, kept] : each->reserved)
      if (share_of(each.get(), kept.share) == own && !(kind.entitled && each.get() == &owner))
        room -= kept.devices;
  return fits(kind.needs, room);
}

void starvation_guard::withhold(const claimant& starving) {
  auto& account = account_of(starving.owner, starving.kind);
  account -= starving.kind.needs;
  withheld_.emplace_back(&account, starving.kind.needs);
}

void starvation_guard::release() {
  for (; !withheld_.empty(); withheld_.pop_back())
    *withheld_.back().first += withheld_.back().second;
}

bool starvation_guard::wants_cpus_of(const client& worker) const {
  return std::ranges::any_of(withheld_, [&](const auto& each) {
    return each.first == &account_of(worker.owner, worker.lease) && each.first->cpus < 0 &&
           each.second.cpus > 0;
  });
}

} // namespace troupe::scheduler
