// Which task goes to which worker, and when.
//
// A worker leases resources for one shape of task, and keeps them while it is fed. Feeding stops
// when other work has waited a quantum for its CPU, which is how jobs and shapes take turns.
#include <tuple>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr auto quantum = 20ms;
constexpr auto gridlock = 5s;
/// A blocked task that keeps a whole process counts as this many that keep a thread.
constexpr std::size_t lone_weight = 10;

constexpr std::uint64_t covered_ns = 20'000'000;

/// Each batch of news interrupts the work. That is worth saving, and a late result matters least,
/// when the worker's `share` of the ready tasks would fill its queue many times over.
std::uint32_t stride_of(const client& worker, std::uint64_t share) {
  constexpr std::uint64_t refills = 4;
  constexpr std::uint64_t longest = 5;
  const auto queues = share * std::min(worker.status.task_ns, covered_ns) / covered_ns;
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(queues / refills, 1, longest));
}

/// How many tasks a worker should have: enough to cover a round trip many times over, and too few
/// to be missed if they must be recalled.
std::uint64_t window_of(const client& worker) {
  constexpr std::uint64_t widest = 1024;
  if (worker.status.task_ns == 0 || worker.status.blocked >= most_blocked_with_a_queue)
    return 1;
  return std::min(widest, 1 + worker.stride * covered_ns / worker.status.task_ns);
}

bool same_lease(const shape& a, const shape& b) { return a.use == b.use && a.needs == b.needs; }

bool can_be_fed(const client& worker) {
  return worker.owner != nullptr && worker.active() && !worker.expiring && !worker.retiring &&
         !worker.killed;
}

/// The task whose turn is next, among the queues that pass `suits`.
template <class Suits> task* oldest_head(job& owner, Suits suits) {
  task* oldest = nullptr;
  for (auto& queue : owner.queues)
    if (queue.size() > 0 && suits(queue))
      if (auto* head = queue.front(); oldest == nullptr || head->sequence < oldest->sequence)
        oldest = head;
  return oldest;
}

} // namespace

void scheduler::dispatch() {
  std::vector<job*> wanting;
  for (auto& [link, owner] : node_.jobs) {
    work_.deliver_inputs(*owner);
    if (!owner->ending && oldest_head(*owner, [](auto&) { return true; }) != nullptr)
      wanting.push_back(owner.get());
  }
  count_workers();
  ledger_.recount();
  serve_claims();
  serve_actors_awaiting_cpu(false);
  for (bool started = !wanting.empty(); started;) {
    std::sort(wanting.begin(), wanting.end(), [](const job* a, const job* b) {
      return std::tie(a->cpus_used, a->last_served) < std::tie(b->cpus_used, b->last_served);
    });
    started = std::ranges::any_of(wanting, [this](job* owner) { return start_next(*owner); });
  }
  serve_actors_awaiting_cpu(true);
  for (auto& [link, owner] : node_.jobs)
    answer_shed(*owner);
  const auto leases =
      static_cast<std::size_t>(std::ranges::count_if(node_.workers, [](const client* each) {
        return each->lease.use == worker_use::shared_tasks && can_be_fed(*each);
      }));
  for (auto* worker : node_.workers)
    if (can_be_fed(*worker))
      feed(*worker, leases);
  for (auto& [link, owner] : node_.jobs)
    if (!owner->plan.candidates.empty())
      send_early_tasks(*owner);
  recall_for_idle_cpus();
  lend_idle_cpu();
  guard_.release();
  // While every CPU is busy and a worker has work in hand, news from it would only take time from
  // that work. It speaks up by itself when it runs low or blocks, and otherwise a tick asks it.
  for (auto* worker : node_.workers)
    if (ledger_.free.cpus > 0 || worker->in_hand() < 2 || !can_be_fed(*worker))
      worker->acknowledge();
}

void scheduler::set_memory_short(bool is_short) {
  if (std::exchange(node_.memory_short, is_short) || !is_short)
    return;
  for (auto* worker : node_.workers)
    if (worker->owner != nullptr && worker->active())
      worker->ask_back(true);
  if (memory_warned_ && node_.now - *memory_warned_ < 1min)
    return;
  memory_warned_ = node_.now;
  node_.outside.log(
      level::warn,
      fmt::format("node {} is short of memory, and starts each job's tasks one at a time",
                  node_.self.name));
}

void scheduler::count_workers() {
  blocked_ = 0;
  any_blocked_ = false;
  starting_ = 0;
  for (auto* worker : node_.workers) {
    if (worker->retiring && worker->idle())
      node_.dismiss(*worker);
    any_blocked_ = any_blocked_ || worker->status.blocked > 0;
    if (!worker->hosts_actors())
      blocked_ +=
          worker->status.blocked * (worker->lease.use == worker_use::lone_task ? lone_weight : 1);
    starting_ += worker->heard_from ? 0 : 1;
  }
  if (blocked_ < lowest_ceiling / 2)
    blocked_ceiling_ = lowest_ceiling;
}

bool scheduler::start_next(job& owner) {
  std::vector<const ready_queue*> passed_over;
  while (auto* head = oldest_head(owner, [&](const ready_queue& queue) {
           return ledger_.has_room(owner, queue.kind()) &&
                  std::ranges::find(passed_over, &queue) == passed_over.end();
         })) {
    auto& queue = *head->queue;
    if (start(owner, queue)) {
      work_.deliver_inputs(owner);
      return true;
    }
    passed_over.push_back(&queue);
  }
  return false;
}

bool scheduler::start(job& owner, ready_queue& queue) {
  auto& chosen = *queue.front();
  const auto refuse = [&](failure_kind kind, const std::string& text) {
    work_.fail(owner, chosen, work_.failure_here(chosen, kind, text));
    return true;
  };
  // Work in a share is never held back, as the ranks of a gang wait for each other.
  if (chosen.spec.kind == task_kind::function && share_of(&owner, queue.kind().share) == nullptr) {
    // At the limit, tasks wait while the blocked ones are draining, and awaited ones have a
    // reserve.
    if (chosen.urgent
            ? blocked_ >= limits::blocked_tasks / 10 * 11
            : blocked_ >= limits::blocked_tasks && node_.now - owner.last_progress >= gridlock)
      return refuse(failure_kind::unschedulable,
                    fmt::format("cannot start, as node {} is at its limit of {} blocked tasks",
                                node_.self.name, limits::blocked_tasks));
    // Each job goes on with one task, since waiting for memory that none will free would be a hang.
    const auto runs = [&](const client* each) {
      return each->owner == &owner && !each->hosts_actors() && each->active() &&
             share_of(&owner, each->lease.share) == nullptr;
    };
    if (node_.memory_short && std::ranges::any_of(node_.workers, runs))
      return false;
    // A job with nothing blocked here is not what fills the node.
    const auto blocks = [&](const client* each) {
      return each->owner == &owner && each->status.blocked > 0;
    };
    if (throttled() && !chosen.urgent && std::ranges::any_of(node_.workers, blocks))
      return false;
  }
  auto* worker = worker_for(owner, queue.kind());
  if (worker == nullptr)
    return gives_up(owner) &&
           refuse(owner.trouble.is_programs_fault() ? failure_kind::worker_crashed
                                                    : failure_kind::unschedulable,
                  owner.trouble.cause());
  queue.starving = {};
  worker->priority = chosen.spec.priority;
  worker->lease = queue.kind();
  worker->leased_at = worker->last_progress = node_.now;
  worker->expiring = false;
  const auto& wishes = settings_of(chosen.spec);
  worker->irreplaceable = (worker->irreplaceable && worker->actors > 0) || wishes.retries == 0 ||
                          wishes.plan.state != recover::state;
  ledger_.account_of(&owner, worker->lease.share) -= worker->lease.needs;
  owner.cpus_used += worker->lease.needs.cpus;
  owner.last_served = ++node_.last_sequence;
  work_.send_task(*worker, chosen);
  if (auto* made = worker->hosts_actors() ? lookup(owner.actors, chosen.spec.id) : nullptr) {
    if (const auto kept = owner.reserved.extract(chosen.spec.id))
      ledger_.account_of(&owner, kept.mapped().share) += kept.mapped().devices;
    made->host = worker;
    ++worker->actors;
    local_work::send_calls(*made);
  }
  return true;
}

bool scheduler::gives_up(const job& owner) const {
  const auto will_come_free = [&](const client* each) {
    // A rank may be waiting for the very one that lacks a worker.
    return each->owner == &owner && !each->killed && !each->hosts_actors() && each->active() &&
           share_of(each->owner, each->lease.share) == nullptr;
  };
  return owner.trouble.is_final(node_.now, owner.runs_alone() ? 0s : limits::node_silence) &&
         !has_starting_worker(owner) && std::ranges::none_of(node_.workers, will_come_free);
}

void scheduler::serve_claims() {
  if (rationed())
    return;
  for (const auto& each : guard_.claimants()) {
    auto& owner = *each.owner;
    if (each.queue != nullptr && ledger_.has_room(owner, each.kind)) {
      if (start(owner, *each.queue))
        work_.deliver_inputs(owner);
    } else if (each.queue == nullptr &&
               each.kind.needs.cpus <= ledger_.cpus_for(owner, each.kind)) {
      auto& target = *owner.actors.at(each.callee);
      lease_to(owner, *target.host);
      target.starving = {};
      local_work::send_calls(target);
      owner.actors_awaiting_cpu.erase(each.callee);
    } else {
      guard_.withhold(each);
    }
  }
}

void scheduler::lease_to(job& owner, client& host) {
  ledger_.account_of(&owner, host.lease.share).cpus -= host.lease.needs.cpus;
  host.leased_at = host.last_progress = node_.now;
  host.expiring = false;
}

void scheduler::serve_actors_awaiting_cpu(bool had_a_turn) {
  for (auto& [link, owner] : node_.jobs) {
    for (auto next = owner->actors_awaiting_cpu.begin();
         next != owner->actors_awaiting_cpu.end();) {
      auto& target = *owner->actors.at(*next);
      auto& host = *target.host;
      const bool busy = host.active() || host.status.blocked > 0;
      if (busy ? host.expiring
               : host.expiring != had_a_turn ||
                     host.lease.needs.cpus > ledger_.cpus_for(*owner, host.lease)) {
        ++next;
        continue;
      }
      if (!busy)
        lease_to(*owner, host);
      target.starving = {};
      local_work::send_calls(target);
      next = owner->actors_awaiting_cpu.erase(next);
    }
  }
}

std::uint64_t scheduler::rival_of(const client& worker) const {
  const auto lacks_only_cpus = [&](const job& of, const ready_queue& queue) {
    return queue.kind().needs.cpus > std::max(ledger_.free.cpus, 0) &&
           devices_fit(queue.kind().needs, ledger_.free) &&
           ledger_.wants_common_cpus(of, queue.kind());
  };
  auto& owner = *worker.owner;
  if (guard_.wants_cpus_of(worker))
    return 0;
  if (share_of(&owner, worker.lease.share) != nullptr)
    return resource_ledger::has_rival_in_share(worker) ? 0 : no_rival;
  if (ledger_.reserved_slots() > 0 && ledger_.cpus_for(owner, worker.lease) < 0)
    return 0;
  for (const auto& [link, other] : node_.jobs) {
    const auto waits = [&, &actors = other->actors](actor_id id) {
      return !actors.at(id)->host->active();
    };
    const auto starves = [&, &of = *other](const ready_queue& queue) {
      return lacks_only_cpus(of, queue);
    };
    if (std::ranges::any_of(other->actors_awaiting_cpu, waits) ||
        (other.get() != &owner && other->cpus_used < owner.cpus_used &&
         oldest_head(*other, starves) != nullptr))
      return 0;
  }
  const auto* own = oldest_head(owner, [&](const ready_queue& queue) {
    return !same_lease(queue.kind(), worker.lease) && lacks_only_cpus(owner, queue) &&
           queue.kind().needs.cpus <= std::max(ledger_.free.cpus, 0) + worker.lease.needs.cpus;
  });
  return own != nullptr ? own->sequence : no_rival;
}

void scheduler::feed(client& worker, std::size_t leases) {
  if (worker.lease.use == worker_use::lone_task || worker.lease.use == worker_use::shared_actors)
    return;
  auto& owner = *worker.owner;
  const auto suits = [&](const ready_queue& queue) {
    return worker.lease.use == worker_use::shared_tasks && same_lease(queue.kind(), worker.lease);
  };
  const auto* first = oldest_head(owner, suits);
  const bool outranked = first != nullptr && first->spec.priority > worker.priority;
  const auto rival = outranked ? 0 : worker.lease.needs.cpus > 0 ? rival_of(worker) : no_rival;
  if (rival != no_rival && (first == nullptr || first->sequence > rival) &&
      node_.now - worker.leased_at > quantum) {
    worker.expiring = true;
    return worker.ask_back(true);
  }
  if (worker.lease.use != worker_use::shared_tasks || rationed())
    return;
  // Leaves the other workers their share of what is ready.
  auto share = first != nullptr ? (first->queue->size() + leases - 1) / leases : 0;
  // The stride changes only when the worker reports. Otherwise a shorter one could make it look
  // stuck for a silence that the longer one allowed.
  if (worker.last_heard == node_.now)
    worker.stride = rival == no_rival && !any_blocked_ ? stride_of(worker, share) : 1;
  const auto last_allowed = rival > 0 ? rival : no_rival;
  for (const auto window = window_of(worker); worker.status.running + worker.queued() < window;) {
    auto* next = follower_of(worker);
    if (next == nullptr && share > 0) {
      next = oldest_head(owner, suits);
      --share;
    }
    if (next == nullptr || next->sequence > last_allowed)
      return;
    work_.send_task(worker, *next);
  }
}

task* scheduler::follower_of(const client& worker) const {
  const auto& owner = *worker.owner;
  const auto* result = owner.entries.find(worker.last_task);
  if (result == nullptr || result->contents || result->waiting.size() != 1)
    return nullptr;
  const auto* maker = owner.tasks.find(worker.last_task);
  auto* next = owner.tasks.find(result->waiting.front());
  if (maker == nullptr || maker->again || !maker->is_with(worker.link) ||
      (maker->post && maker->post->is_early) || next == nullptr ||
      next->state() != task_state::waiting || next->missing != 1 || next->bounced ||
      !same_lease(work_.shape_of(*next), worker.lease))
    return nullptr;
  for (std::size_t i = 0; i < next->inputs.size(); ++i)
    if (!cache_.is_here(next->spec.inputs[i], next->inputs[i]))
      return nullptr;
  return next;
}

void scheduler::send_early_tasks(job& owner) {
  static const shape plain{.needs = {.cpus = 1}};
  boost::container::small_vector<graph_planner::taker, 16> takers;
  for (auto* worker : node_.workers)
    if (worker->owner == &owner && can_be_fed(*worker) && same_lease(worker->lease, plain) &&
        worker->has_brief_tasks() && !rationed() && rival_of(*worker) == no_rival)
      takers.push_back({worker, window_of(*worker)});
  planner_.plan(owner, {takers.data(), takers.size()}, ledger_.cpus_for(owner, plain) > 0);
}

void scheduler::recall_for_idle_cpus() {
  if (rationed())
    return;
  client* fullest = nullptr;
  for (auto* worker : node_.workers) {
    if (worker->recalling)
      return;
    // Tasks that need no CPU would go round in circles once their workers are all busy.
    const int cpus = worker->lease.needs.cpus;
    if (cpus > 0 && worker->spare() > (fullest != nullptr ? fullest->spare() : 0) &&
        cpus <= ledger_.cpus_for(*worker->owner, worker->lease))
      fullest = worker;
  }
  const auto same = [&](const ready_queue& queue) {
    return same_lease(queue.kind(), fullest->lease);
  };
  if (fullest != nullptr && oldest_head(*fullest->owner, same) == nullptr)
    fullest->ask_back(false);
}

void scheduler::lend_idle_cpu() {
  const auto is_behind = [this](const client* each) {
    const int cpus = each->lease.needs.cpus;
    return each->status.woken * each->status.task_ns > covered_ns && can_be_fed(*each) &&
           cpus > 0 && cpus <= ledger_.cpus_for(*each->owner, each->lease);
  };
  if (const auto found = std::ranges::find_if(node_.workers, is_behind);
      found != node_.workers.end() && !rationed()) {
    (*found)->out.add(lend_cpu{});
    (*found)->status.woken = 0; // Until it has said what it now runs.
  }
}

} // namespace troupe::scheduler
