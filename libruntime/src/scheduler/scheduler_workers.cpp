// Worker processes: finding or starting one, timing it, and ending it.
#include <fmt/core.h>

#include "core/shortage.hpp"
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

} // namespace

client* scheduler::worker_for(job& owner, const shape& kind) {
  if (kind.use == worker_use::shared_actors)
    return actor_host_for(owner, kind);
  if (kind.use == worker_use::lone_actor)
    return start_worker(owner, kind);
  const auto runs_free = [&](const client* each) {
    return each->owner == &owner && !each->hosts_actors() && each->active() &&
           each->lease.needs.cpus == 0;
  };
  if (kind.needs.cpus == 0 && !needs_devices(kind.needs) &&
      std::ranges::count_if(node_.workers, runs_free) >=
          std::max(free_running_workers, node_.self.total.cpus))
    return nullptr;
  if (kind.isolated)
    return start_worker(owner, kind);
  // Coroutines go on in the worker that they began in, so they are spread over one for each CPU.
  client* lightest = nullptr;
  int task_workers = 0;
  for (auto* worker : node_.workers) {
    if (!usable_by(*worker, owner) || worker->hosts_actors())
      continue;
    ++task_workers;
    if (worker->active())
      continue;
    const bool suits = worker->idle()
                           ? std::ssize(worker->traits.gpus) == kind.needs.gpus &&
                                 worker->traits.threads == threads_for(kind)
                           : kind.use == worker_use::shared_tasks &&
                                 worker->lease.use == kind.use && worker->lease.needs == kind.needs;
    if (suits && worker->tasks <= worker->status.blocked)
      return worker;
    if (suits && (lightest == nullptr || worker->tasks < lightest->tasks))
      lightest = worker;
  }
  auto* const started = lightest == nullptr || task_workers < node_.self.total.cpus
                            ? start_worker(owner, kind)
                            : nullptr;
  return started != nullptr ? started : lightest;
}

/// Calls within a process cost far less, and slow methods there still get a thread each.
client* scheduler::actor_host_for(job& owner, const shape& kind) {
  for (auto* worker : node_.workers)
    if (usable_by(*worker, owner) && worker->lease.use == worker_use::shared_actors &&
        worker->actors < blame_page::most_actors)
      return worker;
  auto* const fresh = start_worker(owner, kind);
  // A crash can be blamed only on an actor that the tracker knew of.
  if (fresh != nullptr && owner.runs_alone() && !owner.has_lost_actors)
    fresh->out.add(spawn_here{});
  return fresh;
}

client* scheduler::start_worker(job& owner, const shape& kind) try {
  // Starting a process stalls this thread briefly, so a burst is spread out.
  if (starting_ >= static_cast<std::size_t>(std::clamp(node_.self.total.cpus, 4, 32)))
    return nullptr;
  worker_traits traits{claim_gpus(kind.needs.gpus), threads_for(kind),
                       kind.isolated || kind.use == worker_use::lone_actor};
  if (std::ssize(traits.gpus) < kind.needs.gpus ||
      (owner.trouble.cannot_start() && has_starting_worker(owner)) ||
      !owner.trouble.take_try(node_.now))
    return nullptr;
  const auto process = node_.outside.start_worker(owner.about, traits);
  if (process.lacks_directory && !std::exchange(owner.warned_of_directory, true))
    owner.out.add(log_line{level::warn, "this node lacks the driver's working directory, so "
                                        "relative paths start from the node's own"});
  auto& worker = *(node_.clients[process.link] = std::make_unique<client>());
  worker.link = process.link;
  worker.pid = process.pid;
  worker.owner = &owner;
  worker.traits = std::move(traits);
  worker.leased_at = node_.now;
  worker.retiring = kind.isolated && kind.use == worker_use::lone_task;
  node_.workers.push_back(&worker);
  ++starting_;
  if (owner.output_paused)
    node_.outside.pause_output(worker.link, true);
  return &worker;
} catch (const error& problem) {
  note_trouble(owner, fmt::format("cannot start on node {}: {}", node_.self.name, problem.what()),
               dynamic_cast<const shortage*>(&problem) != nullptr);
  return nullptr;
}

bool scheduler::has_starting_worker(const job& owner) const {
  return std::ranges::any_of(node_.workers, [&](const client* each) {
    return each->owner == &owner && !each->killed && !each->status.takes_work;
  });
}

void scheduler::note_trouble(job& owner, std::string cause, bool may_pass) {
  if (!owner.trouble.cannot_start() && !owner.runs_alone())
    node_.outside.log(level::warn, fmt::format("the work of job {} {}", owner.about.name, cause));
  owner.trouble.start_failed(std::move(cause), may_pass || owner.trouble.has_had_a_worker(),
                             node_.now);
  owner.report_trouble();
}

/// Finds out whether the node has recovered, while it has no work to try that with.
void scheduler::probe(job& owner) {
  owner.trouble.check_room(node_.now, [this] { return node_.outside.room_on_disk(); });
  owner.report_trouble();
  if (!owner.trouble.cannot_start() || owner.ending || owner.runs_alone() ||
      !owner.queues.empty() || node_.self.drain != 0)
    return;
  if (auto* worker = start_worker(owner, {}))
    worker->last_progress = node_.now;
}

void scheduler::on(client& from, question<no_room>&& asked) {
  auto& [id, size, cause] = asked.about;
  if (from.owner->hands_back(id, size, std::move(cause), node_.now) && !from.irreplaceable &&
      !from.has_begun_once && share_of(from.owner, from.lease.share) == nullptr) {
    from.sacrificed = true;
    return node_.kill(from);
  }
  from.out.add(answer{from.link, asked.token, codec::encode(false)});
}

void scheduler::on(client& from, checkpointed&& record) {
  from.irreplaceable = from.irreplaceable || !record.state;
  from.owner->out.add(record);
}

/// An id belongs to one process at a time, since even an idle one may hold the device's memory.
/// Gives too few while idle holders are being ended.
std::vector<int> scheduler::claim_gpus(int count) {
  std::vector<int> unheld;
  for (int id = 0; id < node_.self.total.gpus && static_cast<int>(unheld.size()) < count; ++id)
    if (std::ranges::none_of(node_.workers, [&](const client* each) {
          return std::ranges::count(each->traits.gpus, id) > 0;
        }))
      unheld.push_back(id);
  auto coming = unheld.size();
  for (auto* worker : node_.workers) {
    if (static_cast<int>(coming) < count && !worker->traits.gpus.empty() && worker->idle()) {
      coming += worker->traits.gpus.size();
      node_.dismiss(*worker);
    }
  }
  return unheld;
}

void scheduler::on(client& from, worker_status&& record) {
  if (record.takes_work && !from.status.takes_work) {
    from.owner->trouble.worker_started();
    from.owner->report_trouble();
  }
  from.status = record;
  if (record.overstaying == 0)
    from.overdue_loans.clear();
  from.last_heard = node_.now;
  from.heard_from = true;
  if (!from.active() && !from.owner->output_paused)
    output_.release_output(from);
  from.ack_owed = from.ack_owed || record.wants_ack;
  if (from.idle())
    from.last_progress = node_.now;
  if (from.lease.use != worker_use::lone_task || from.tasks == 0 || from.deadline ||
      from.queued() > 0)
    return;
  // The clock starts now, so that the start of the process is not counted.
  const auto timeout = settings_of(from.owner->tasks.at(from.last_task).spec).timeout_ns;
  if (timeout > 0)
    from.deadline = node_.now + std::chrono::nanoseconds(timeout);
}

void scheduler::on(client& from, retiring&&) {
  if (!std::exchange(from.retiring, true))
    from.ask_back(true);
}

void scheduler::on(job& from, kill_order&& record) {
  const auto* hosted = lookup(from.actors, record.id);
  const auto* sent = from.tasks.find(record.id);
  const auto is_meant = [&](const client& worker) {
    return record.id == object_id{} || (hosted != nullptr && hosted->host == &worker) ||
           (sent != nullptr && sent->is_with(worker.link));
  };
  auto& doomed = from.kills[record.token];
  from.ending = from.ending || record.dismisses;
  for (auto* worker : node_.workers) {
    if (worker->owner == &from &&
        (record.dismisses || (worker->heard_from && !worker->killed && is_meant(*worker)))) {
      doomed.push_back(worker->link);
      record.dismisses ? node_.dismiss(*worker) : node_.kill(*worker);
    }
  }
  report_kills(from);
}

void scheduler::report_kills(job& owner) {
  std::erase_if(owner.kills, [&](const auto& item) {
    const auto& [token, doomed] = item;
    if (std::ranges::any_of(doomed, [this](link_id link) { return node_.clients.contains(link); }))
      return false;
    owner.out.add(workers_killed{token, static_cast<int>(doomed.size())});
    return true;
  });
}

void scheduler::worker_exited(link_id link, const worker_exit& report) {
  auto* worker = lookup(node_.clients, link);
  if (worker == nullptr)
    return;
  const bool expected = std::exchange(worker->killed, true);
  auto* const owner = worker->owner;
  if (owner != nullptr) {
    output_.release_output(*worker);
    if (worker->dismissed && report.cut_short())
      output_.on(
          *worker,
          log_line{level::warn, fmt::format("a worker {} as it ran its destructors, so what it had "
                                            "buffered may be lost",
                                            report.how)});
    if (!owner->ending) {
      if (!report.started && !expected)
        note_failed_start(*owner, report);
      else if (!expected && !report.shortage.empty())
        note_trouble(
            *owner,
            fmt::format("has lost a worker that {} on node {}", report.shortage, node_.self.name),
            true);
      else if (!expected && !report.excused)
        node_.outside.log(report.out_of_memory ? level::warn : level::debug,
                          fmt::format("worker {} {}", worker->pid, report.how));
      // Before the releases, so that the tracker can keep what a rerun will need.
      auto judged = report;
      judged.excused = report.excused || (worker->sacrificed && report.killed_from_outside());
      work_.worker_lost(*worker, judged);
    }
    object_cache::release_all(*worker);
  }
  std::erase(node_.workers, worker);
  node_.clients.erase(link);
  if (owner != nullptr)
    report_kills(*owner);
}

void scheduler::note_failed_start(job& owner, const worker_exit& report) {
  if (report.start_may_mend ||
      (report.killed_from_outside() && ++owner.failed_starts < most_failed_starts))
    return;
  if (!report.shortage.empty())
    return note_trouble(
        owner, fmt::format("cannot start on node {}: {}", node_.self.name, report.shortage), true);
  note_trouble(owner,
               fmt::format("cannot run, as its program {} while starting on node {}{}{}",
                           report.how, node_.self.name, report.last_output.empty() ? "" : ": ",
                           report.last_output),
               false);
}

std::chrono::milliseconds scheduler::tick_period() const {
  const auto has_ready = [](const auto& item) {
    const job& owner = *item.second;
    return !owner.actors_awaiting_cpu.empty() || owner.test_kills ||
           std::ranges::any_of(owner.shares, [](auto& each) { return !each.second.ready; }) ||
           std::ranges::any_of(owner.queues, [](auto& queue) { return queue.size() > 0; });
  };
  const bool pressing = std::ranges::any_of(node_.jobs, has_ready) ||
                        std::ranges::any_of(node_.workers, [](const client* each) {
                          return each->deadline || each->ack_owed || each->in_hand() > 0;
                        });
  // Trackers must hear when a shortage has passed, even if nothing else happens here.
  const bool watchful = !node_.workers.empty() || std::ranges::any_of(node_.jobs, [&](auto& item) {
    return node_.memory_short || item.second->avoided;
  });
  return pressing ? 10ms : watchful ? 500ms : 0ms;
}

void scheduler::tick() {
  for (auto* worker : node_.workers)
    if (worker->owner != nullptr && !worker->killed)
      tick(*worker);
  retire_idle_workers();
  for (auto& [link, owner] : node_.jobs) {
    owner->queues.remove_if([](const ready_queue& queue) { return queue.size() == 0; });
    probe(*owner);
    ledger_.report_crowding(*owner);
    if (owner->test_kills)
      kill_for_test(*owner);
    if (blocked_ < lowest_ceiling)
      owner->last_progress = node_.now;
    else if (throttled() && ledger_.free.cpus > 0 && !owner->queues.empty() &&
             node_.now - owner->last_progress >= standstill)
      blocked_ceiling_ = std::min(blocked_ + blocked_ / 8, limits::blocked_tasks);
  }
}

void scheduler::kill_for_test(job& owner) {
  std::vector<client*> exposed;
  std::ranges::copy_if(node_.workers, std::back_inserter(exposed), [&](const client* each) {
    return each->owner == &owner && each->heard_from && !each->killed && !each->irreplaceable &&
           !each->idle();
  });
  if (const auto victim = owner.test_kills->victim(node_.now, exposed.size())) {
    exposed[*victim]->sacrificed = true;
    node_.kill(*exposed[*victim]);
  }
}

void scheduler::tick(client& worker) {
  if (node_.now - worker.last_heard >= worker.stride * ask_after)
    worker.acknowledge();
  auto& owner = *worker.owner;
  if (!owner.output_paused)
    output_.release_output(worker, node_.now - unfinished_line);
  if (!worker.heard_from && node_.now - worker.leased_at > longest_start) {
    note_trouble(owner,
                 fmt::format("cannot run, as its program did not get through its static "
                             "initialisers in {} s on node {}",
                             longest_start.count(), node_.self.name),
                 false);
    node_.kill(worker);
  } else if (worker.deadline && node_.now >= *worker.deadline) {
    auto& late = owner.tasks.at(worker.last_task);
    const duration limit = std::chrono::nanoseconds(settings_of(late.spec).timeout_ns);
    work_.fail(owner, late,
               work_.failure_here(late, failure_kind::timed_out,
                                  fmt::format("ran past its timeout of {:g} s on node {}",
                                              limit.count(), node_.self.name)));
    node_.kill(worker);
  } else if (worker.in_hand() > 0 && !worker.expiring &&
             node_.now - worker.last_progress > worker.stride * stuck_after) {
    worker.expiring = true;
    worker.ask_back(true);
  } else if (worker.in_hand() > worker.spare() && !worker.has_brief_tasks() && !worker.recalling) {
    // Its early tasks have proved slow, and no idle CPU could take them from there.
    worker.ask_back(true);
  }
}

/// Each job keeps as many idle task workers as the node has CPUs, unless their memory is needed or
/// the node is to exit.
void scheduler::retire_idle_workers() {
  std::map<const job*, int> kept;
  const bool pressed = node_.memory_short || node_.self.drain != 0;
  for (auto* worker : node_.workers) {
    if (!worker->idle() || worker->killed)
      continue;
    const bool keep = !pressed && !worker->hosts_actors() && worker->traits.gpus.empty() &&
                      ++kept[worker->owner] <= node_.self.total.cpus;
    if (!keep && node_.now - worker->last_progress > (pressed ? short_idle_life : idle_life))
      node_.dismiss(*worker);
  }
}

} // namespace troupe::scheduler
