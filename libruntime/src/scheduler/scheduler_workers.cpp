// Worker processes: finding or starting one, timing it, and settling up when it dies.
#include <algorithm>

#include <fmt/core.h>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

/// Tasks that have sat this long behind one that shows no sign of ending are taken back.
constexpr auto stuck_after = 40ms;
/// A busy worker that has said nothing for this long is asked for its news.
constexpr auto ask_after = 15ms;
/// A crowded node that has finished no task for this long may need one that it is holding back.
constexpr auto standstill = 100ms;
constexpr auto idle_life = 2000ms;
constexpr auto short_idle_life = 100ms;
/// A long line that has not grown for this long is not being printed.
constexpr auto unfinished_line = 1s;
constexpr auto longest_start = 60s;
/// Starts in a row that may be killed from outside before the program is given up on.
constexpr int most_failed_starts = 20;
/// Tasks that need no CPU still need processes, and get this many, or one for each CPU.
constexpr int free_running_workers = 16;

int threads_for(const shape& kind) { return std::max(kind.needs.cpus, 1); }

bool usable_by(const client& worker, const job& owner) {
  return worker.owner == &owner && !worker.retiring && !worker.killed;
}

blame verdict_on(const task& started, bool blocked, const worker_exit& report) {
  if (report.excused)
    return blame::bystander;
  if (report.culprit != object_id{})
    return report.culprit == started.spec.id ? blame::culprit : blame::bystander;
  if (report.tasks.size() == 1)
    return blocked && report.killed_from_outside() ? blame::suspect : blame::culprit;
  return blocked ? blame::bystander : blame::suspect;
}

blame verdict_on(const worker_exit::hosted_actor& lost, std::size_t hosted,
                 const worker_exit& report) {
  if (report.excused)
    return blame::bystander;
  if (report.culprit != object_id{})
    return report.culprit == lost.id ? blame::culprit : blame::bystander;
  const bool running =
      lost.doing == blame_page::activity::running || lost.doing == blame_page::activity::saving;
  if (report.killed_from_outside())
    return running ? blame::suspect : blame::bystander;
  // A thread that one of them started has crashed. Each suspect costs a process.
  constexpr std::size_t most_suspects = 16;
  return hosted == 1 ? blame::culprit : hosted <= most_suspects ? blame::suspect : blame::bystander;
}

} // namespace

client* scheduler::worker_for(job& owner, const shape& kind) {
  if (kind.use == lane::shared_actors)
    return actor_host_for(owner, kind);
  if (kind.use == lane::lone_actor)
    return start_worker(owner, kind);
  const auto runs_free = [&](const client* each) {
    return each->owner == &owner && !each->hosts_actors() && each->active() &&
           each->lease.needs.cpus == 0;
  };
  if (kind.needs.cpus == 0 && !needs_devices(kind.needs) &&
      std::count_if(workers_.begin(), workers_.end(), runs_free) >=
          std::max(free_running_workers, self_.total.cpus))
    return nullptr;
  if (kind.isolated)
    return start_worker(owner, kind);
  for (auto* worker : workers_) {
    if (!usable_by(*worker, owner) || worker->hosts_actors() || worker->active())
      continue;
    if (worker->idle() ? std::ssize(worker->traits.gpus) == kind.needs.gpus &&
                             worker->traits.threads == threads_for(kind)
                       : kind.use == lane::shared_tasks && worker->lease.use == kind.use &&
                             worker->lease.needs == kind.needs)
      return worker;
  }
  return start_worker(owner, kind);
}

client* scheduler::actor_host_for(job& owner, const shape& kind) {
  client* emptiest = nullptr;
  int hosts = 0;
  for (auto* worker : workers_) {
    if (usable_by(*worker, owner) && worker->lease.use == lane::shared_actors) {
      ++hosts;
      if (emptiest == nullptr || worker->actors < emptiest->actors)
        emptiest = worker;
    }
  }
  const bool enough = emptiest != nullptr && (emptiest->actors == 0 || hosts >= self_.total.cpus);
  auto* fresh = enough ? nullptr : start_worker(owner, kind);
  return fresh != nullptr ? fresh : emptiest;
}

client* scheduler::start_worker(job& owner, const shape& kind) {
  // Starting a process stalls this thread briefly, so a burst is spread out.
  if (starting_ >= static_cast<std::size_t>(std::clamp(self_.total.cpus, 4, 32)))
    return nullptr;
  worker_traits traits{claim_gpus(kind.needs.gpus), threads_for(kind),
                       kind.isolated || kind.use == lane::lone_actor};
  if (std::ssize(traits.gpus) < kind.needs.gpus)
    return nullptr;
  const auto process = outside_.start_worker(owner.about, traits);
  if (process.lacks_directory && !std::exchange(owner.warned_of_directory, true))
    owner.out.add(log_line{level::warn, "this node lacks the driver's working directory, so "
                                        "relative paths start from the node's own"});
  auto& worker = *(clients_[process.link] = std::make_unique<client>());
  worker.link = process.link;
  worker.pid = process.pid;
  worker.owner = &owner;
  worker.traits = std::move(traits);
  worker.retiring = kind.isolated && kind.use == lane::lone_task;
  workers_.push_back(&worker);
  ++starting_;
  if (owner.output_paused)
    outside_.pause_output(worker.link, true);
  return &worker;
}

/// An id belongs to one process at a time, since even an idle one may hold the device's memory.
/// Gives too few while idle holders are being ended.
std::vector<int> scheduler::claim_gpus(int count) {
  std::vector<int> unheld;
  for (int id = 0; id < self_.total.gpus && static_cast<int>(unheld.size()) < count; ++id)
    if (std::none_of(workers_.begin(), workers_.end(), [&](const client* each) {
          return std::ranges::count(each->traits.gpus, id) > 0;
        }))
      unheld.push_back(id);
  auto coming = unheld.size();
  for (auto* worker : workers_) {
    if (static_cast<int>(coming) < count && !worker->traits.gpus.empty() && worker->idle()) {
      coming += worker->traits.gpus.size();
      dismiss(*worker);
    }
  }
  return unheld;
}

void scheduler::kill(client& worker) {
  if (!std::exchange(worker.killed, true))
    outside_.kill_worker(worker.link);
}

void scheduler::dismiss(client& worker) {
  if (std::exchange(worker.killed, true))
    return;
  worker.dismissed = true;
  outside_.dismiss_worker(worker.link);
}

void scheduler::on(client& from, worker_status&& record) {
  from.status = record;
  from.last_heard = now_;
  from.heard_from = true;
  if (!from.active() && !from.owner->output_paused)
    release_output(from);
  from.ack_owed = from.ack_owed || record.wants_ack;
  if (from.idle())
    from.last_progress = now_;
  if (from.lease.use != lane::lone_task || from.tasks == 0 || from.deadline || from.queued() > 0)
    return;
  // The clock starts now, so that the start of the process is not counted.
  const auto timeout = settings_of(from.owner->tasks.at(from.last_task).spec).timeout_ns;
  if (timeout > 0)
    from.deadline = now_ + std::chrono::nanoseconds(timeout);
}

void scheduler::on(client& from, retiring&&) {
  if (!std::exchange(from.retiring, true))
    ask_back(from, true);
}

void scheduler::worker_exited(link_id link, const worker_exit& report) {
  auto* worker = lookup(clients_, link);
  if (worker == nullptr)
    return;
  const bool expected = std::exchange(worker->killed, true);
  auto* const owner = worker->owner;
  if (owner != nullptr) {
    release_output(*worker);
    if (worker->dismissed && report.cut_short())
      on(*worker,
         log_line{level::warn, fmt::format("a worker {} as it ran its destructors, so what it had "
                                           "buffered may be lost",
                                           report.how)});
    if (!owner->ending) {
      if (!report.started && !expected)
        note_failed_start(*owner, report);
      else if (!expected && !report.excused)
        outside_.log(report.out_of_memory ? level::warn : level::debug,
                     fmt::format("worker {} {}", worker->pid, report.how));
      // Before the releases, so that the home can keep what a rerun will need.
      lose_actors(*worker, report);
      blame_tasks(*worker, report);
    }
    release_all(*worker);
  }
  std::erase(workers_, worker);
  clients_.erase(link);
  if (owner != nullptr)
    report_kills(*owner);
}

void scheduler::note_failed_start(job& owner, const worker_exit& report) {
  if (report.start_may_mend ||
      (report.killed_from_outside() && ++owner.failed_starts < most_failed_starts))
    return;
  owner.broken =
      fmt::format("cannot run, as its program {} while starting on node {}{}{}", report.how,
                  self_.name, report.last_words.empty() ? "" : ": ", report.last_words);
}

void scheduler::blame_tasks(client& worker, const worker_exit& report) {
  auto& owner = *worker.owner;
  std::vector<task*> left;
  for (auto next = owner.tasks.begin(); left.size() < worker.tasks; ++next)
    if (auto& each = *(*next).second;
        each.state == task_state::dispatched && each.worker == worker.link)
      left.push_back(&each);
  std::sort(left.begin(), left.end(), [](auto* a, auto* b) { return a->sequence > b->sequence; });
  id_map<bool> blocked;
  for (const auto& each : report.tasks)
    blocked[each.id] = each.blocked;

  for (auto* each : left) {
    const auto started = blocked.find(each->spec.id);
    if (started == blocked.end() && !each->has_steps) {
      detach(owner, *each);
      advance(owner, *each, true);
      continue;
    }
    auto cause = failure_of(each->spec, failure_kind::worker_crashed,
                            fmt::format("{} on node {}", report.how, self_.name));
    cause.node = self_.name;
    cause.signal = report.signal;
    cause.stack = report.stack;
    const auto verdict =
        started == blocked.end() ? blame::bystander : verdict_on(*each, started->second, report);
    const bool harmless = verdict == blame::bystander && settings_of(each->spec).retries > 0;
    owner.out.add(interrupted{each->spec.id, verdict, harmless ? nullptr : failed_value(cause)});
    erase(owner, *each);
  }
}

void scheduler::lose_actors(client& worker, const worker_exit& report) {
  auto& owner = *worker.owner;
  std::vector<actor_id> lost;
  for (auto next = owner.actors.begin(); lost.size() < worker.actors; ++next)
    if (next->second->host == &worker)
      lost.push_back(next->first);
  id_map<worker_exit::hosted_actor> noted;
  for (const auto& each : report.actors)
    noted[each.id] = each;
  for (const auto id : lost) {
    if (!report.started) {
      // Nothing ran, but its calls went with the process, and only the home has them.
      erase(owner, owner.tasks.at(id));
      owner.actors.erase(id);
      owner.hungry_actors.erase(id);
      owner.out.add(surrendered{{id}, false});
      continue;
    }
    auto& last = noted[id];
    last.id = id;
    end_actor(owner, {id,
                      ending::crashed,
                      {.kind = failure_kind::actor_died,
                       .text = fmt::format("{} on node {}", report.how, self_.name),
                       .node = self_.name,
                       .signal = report.signal,
                       .stack = report.stack},
                      verdict_on(last, lost.size(), report),
                      last.last_call,
                      last.doing != blame_page::activity::none,
                      last.doing == blame_page::activity::saving});
  }
}

std::chrono::milliseconds scheduler::tick_period() const {
  const auto has_ready = [](const auto& item) {
    const auto& queues = item.second->queues;
    const auto& shares = item.second->shares;
    return !item.second->hungry_actors.empty() ||
           std::any_of(shares.begin(), shares.end(),
                       [](auto& each) { return !each.second.ready; }) ||
           std::any_of(queues.begin(), queues.end(), [](auto& queue) { return queue.size() > 0; });
  };
  const bool pressing = std::any_of(jobs_.begin(), jobs_.end(), has_ready) ||
                        std::any_of(workers_.begin(), workers_.end(), [](const client* each) {
                          return each->deadline || each->ack_owed || each->spare() > 0;
                        });
  // Homes must hear when memory is back, even if nothing else happens here.
  return pressing ? 10ms : !workers_.empty() || (memory_short_ && !jobs_.empty()) ? 500ms : 0ms;
}

void scheduler::tick() {
  for (auto* worker : workers_)
    if (worker->owner != nullptr && !worker->killed)
      tick(*worker);
  retire_idle_workers();
  for (auto& [link, owner] : jobs_) {
    owner->queues.remove_if([](const ready_queue& queue) { return queue.size() == 0; });
    report_crowding(*owner);
    if (blocked_ < lowest_ceiling)
      owner->last_progress = now_;
    else if (throttled() && free_.cpus > 0 && !owner->queues.empty() &&
             now_ - owner->last_progress >= standstill)
      blocked_ceiling_ = std::min(blocked_ + blocked_ / 8, limits::blocked_tasks);
  }
}

void scheduler::acknowledge(client& worker) {
  if (std::exchange(worker.ack_owed, false))
    worker.out.add(ack{});
}

void scheduler::tick(client& worker) {
  if (now_ - worker.last_heard >= worker.stride * ask_after)
    acknowledge(worker);
  auto& owner = *worker.owner;
  if (!owner.output_paused)
    release_output(worker, now_ - unfinished_line);
  if (!worker.heard_from && now_ - worker.leased_at > longest_start) {
    owner.broken = fmt::format("cannot run, as its program did not get through its static "
                               "initialisers in {} s on node {}",
                               longest_start.count(), self_.name);
    kill(worker);
  } else if (worker.deadline && now_ >= *worker.deadline) {
    auto& late = owner.tasks.at(worker.last_task);
    const duration limit = std::chrono::nanoseconds(settings_of(late.spec).timeout_ns);
    fail(owner, late,
         failure_here(
             late, failure_kind::timed_out,
             fmt::format("ran past its timeout of {:g} s on node {}", limit.count(), self_.name)));
    kill(worker);
  } else if (worker.spare() > 0 && !worker.expiring &&
             now_ - worker.last_progress > worker.stride * stuck_after) {
    worker.expiring = true;
    ask_back(worker, true);
  }
}

/// Each job keeps as many idle task workers as the node has CPUs, unless their memory is needed or
/// the node is to exit.
void scheduler::retire_idle_workers() {
  std::map<const job*, int> kept;
  const bool pressed = memory_short_ || self_.drain != 0;
  for (auto* worker : workers_) {
    if (!worker->idle() || worker->killed)
      continue;
    const bool keep = !pressed && !worker->hosts_actors() && worker->traits.gpus.empty() &&
                      ++kept[worker->owner] <= self_.total.cpus;
    if (!keep && now_ - worker->last_progress > (pressed ? short_idle_life : idle_life))
      dismiss(*worker);
  }
}

} // namespace troupe::scheduler
